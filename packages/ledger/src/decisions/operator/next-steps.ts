import { planGrants } from '../../scheduler/plan.ts';
import { poolPolicyOf, type QueueState } from '../../state/queue-state.ts';
import { ONE_GRANT } from '../../views/prediction.ts';
import { launch, type Remedy } from '../../views/remedies.ts';

export interface NextStep extends Remedy {
  pool: string;
}

/** For each pool that doesn't drain, and that has both runnable Work and room: what would launch it. */
export function nextSteps(state: QueueState, now: number): NextStep[] {
  return [...state.pools.keys()]
    .filter((pool) => !poolPolicyOf(state, pool).drain)
    .filter((pool) => planGrants(state, { pool, ...ONE_GRANT }, now).grants.length > 0)
    .map((pool) => ({ pool, ...launch(state, pool) }));
}

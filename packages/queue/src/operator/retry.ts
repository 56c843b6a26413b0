import {
  archivedFailures,
  checkReason,
  externalDependencies,
  findWork,
  operationsOf,
  predecessorIds,
  QueueError,
  retryFailed,
  selectGraph,
  type SkippedWork,
  summarizeWork,
  workOfGraph,
  type WorkReference,
} from '@work-queue/ledger';
import type { Work } from '@work-queue/schemas';
import type { LedgerView } from '@work-queue/store';
import { requireRole } from '../authority.ts';
import type { Ports } from '../ports.ts';
import { type OperatorResult, publishChange, referencesTo } from './change.ts';
import { asSet, selectEach } from './selection.ts';

export interface RetryRequest {
  /** Keys, or the starts of IDs. These are retried all or none. */
  work?: readonly string[];
  /** The graph that the keys are in or, with no `work`, the one whose failed Work is meant. */
  graph?: string;
  allFailed?: boolean;
  /** Accepts that effects of a failed delivery may be made twice. */
  repeatEffects?: boolean;
  reason?: string;
  requestId?: string;
}

export interface RetryResult extends OperatorResult {
  retried: WorkReference[];
  /** The retried Work that can't run yet, with the reason. */
  waiting: (WorkReference & { reason: string | null })[];
  /** The failed Work of a graph, or of the queue, that stays failed. The ledger doesn't record it for a repeat. */
  skipped: SkippedWork[];
}

export async function retry(ports: Ports, request: RetryRequest): Promise<RetryResult> {
  const { work = [], graph, allFailed = false, repeatEffects = false, reason = 'operator_retry' } = request;
  checkReason(reason);
  if (allFailed === (work.length > 0 || graph !== undefined)) {
    throw new QueueError(
      'invalid_flags',
      'Say what to retry: either --work-id or --graph, or else --all-failed.',
    );
  }
  if (repeatEffects) await requireRole(ports, 'admin', 'retry with --repeat-effects');
  else await requireRole(ports, 'maintain', 'retry Work');
  const { result, view, transaction, decision } = await publishChange(ports, {
    kind: 'retry',
    requestId: request.requestId,
    input: { work: asSet(work), graph, allFailed, repeatEffects, reason },
    async plan(view) {
      const selected = await selectionOf(view, request);
      const whole = await view.work(selected.map(({ id }) => id));
      const targets = selected.map((one) => whole.get(one.id) ?? one);
      const claims = await view.claims(targets.flatMap((one) => one.claims.at(-1) ?? []));
      const before = await findWork(view, targets.flatMap(predecessorIds));
      const evidence = { targets, claims, predecessors: new Map(before.map((one) => [one.id, one])) };
      const obstacles = work.length > 0 ? 'refuse' : 'skip';
      return {
        fill:
          targets.length > 0 ? { incoming: targets.flatMap(externalDependencies), checked: true } : undefined,
        decide: (draft) => retryFailed(draft, evidence, { reason, repeatEffects, obstacles }),
      };
    },
  });

  const retried = await referencesTo(view, operationsOf(transaction, 'Retry'));
  const waiting = retried.flatMap((reference) => {
    const live = view.state.work.get(reference.work_id);
    const summary = live && summarizeWork(view.state, live, ports.clock.now());
    return summary?.state === 'waiting' ? { ...reference, reason: summary.reason } : [];
  });
  return { ...result, retried, waiting, skipped: decision ?? [] };
}

async function selectionOf(view: LedgerView, { work = [], graph }: RetryRequest): Promise<Work[]> {
  const graphId = graph === undefined ? undefined : await selectGraph(view, graph);
  if (work.length > 0) return selectEach(view, work, graphId);
  const all =
    graphId === undefined
      ? [...(await archivedFailures(view)), ...view.state.work.values()]
      : await workOfGraph(view, graphId);
  return all.filter(({ phase }) => phase === 'failed');
}

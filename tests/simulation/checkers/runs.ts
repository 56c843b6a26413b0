import type { Operation, Snapshot } from '@work-queue/schemas';
import { assignmentOf } from '../actors/runners.ts';
import type { Run } from '../github/memory-github.ts';
import type { Process } from '../world/process.ts';
import type { World } from '../world/world.ts';
import type { ReservationRecord } from './history.ts';

/** A dispatch is sent once, by the process whose line took it on, and worked on once. */
export function launches(world: World): void {
  const { history } = world;
  const sent = new Set<string>();
  const worked = new Set<string>();

  world.on('dispatch request', (id: string, process: Process, status?: number) => {
    world.check(!sent.has(id), 'one POST per dispatch', `${process.name} sent ${id} again`);
    const isOwner = history.reservations.get(id)?.launcher === process;
    world.check(
      isOwner,
      'one POST per dispatch',
      `${process.name} sent ${id}, and no line of its own took that on`,
    );
    // After a definite refusal the launch may be handed back.
    if (!(status >= 400 && status < 500)) sent.add(id);
  });

  world.on('working', (run: Run, { dispatch_id }: Snapshot) => {
    world.check(
      !worked.has(dispatch_id),
      'one worker per dispatch',
      `run ${run.id} works on ${dispatch_id} again`,
    );
    worked.add(dispatch_id);
  });

  world.on('operation', (operation: Operation) => {
    if (operation.op !== 'Binding') return;
    const run = world.github.runs.find(({ id }) => id === operation.run_id);
    const { launcher } = history.reservations.get(operation.dispatch);
    const isOwn = assignmentOf(run).dispatch_id === operation.dispatch && run.actor === launcher?.login;
    world.check(
      isOwn,
      'one worker per dispatch',
      `${operation.dispatch} was bound to the foreign run ${run.id}`,
    );
  });
}

/** Every working run holds a slot, and a pool has no more slots than its limit. A forced release is the exception. */
export function capacity(world: World): void {
  const { history } = world;
  const working = new Map<Run, ReservationRecord>();
  const checkHoldsSlot = (run: Run, reason?: string) =>
    world.check(
      [undefined, 'forced'].includes(reason),
      'capacity',
      `run ${run.id} works without a slot (${reason})`,
    );

  world.on('working', (run: Run, { dispatch_id }: Snapshot) => {
    working.set(run, history.reservations.get(dispatch_id));
    checkHoldsSlot(run, working.get(run).reason);
  });
  world.on('stopped working', (run: Run) => working.delete(run));

  world.on('operation', (operation: Operation) => {
    if (operation.op === 'Release') {
      for (const [run, { id }] of working)
        if (id === operation.dispatch) checkHoldsSlot(run, operation.reason);
    } else if (operation.op === 'Reservation') {
      const held = history.held().filter(({ pool }) => pool === operation.pool).length;
      const { concurrency } = history.policy.pools[operation.pool];
      world.check(
        held < concurrency,
        'capacity',
        `pool ${operation.pool} has ${held + 1} of ${concurrency} slots taken`,
      );
    } else if (operation.op === 'Claim') {
      const { claims, route } = history.reservations.get(operation.dispatch);
      world.check(
        claims.length < route.contract.max_claims,
        'capacity',
        `${operation.dispatch} has too many Claims`,
      );
      if (claims.length === 1) world.reach('grant: packed run');
    }
  });
}

import type { Operation } from '@work-queue/schemas';
import type { Landing } from '../world/ports.ts';
import type { World } from '../world/world.ts';
import { obstacleTo } from './eligibility.ts';

const HOLDS = [
  'dependency_wait',
  'dependency_failed',
  'external_wait',
  'backoff',
  'not_before',
  'key_busy',
  'worker_unavailable',
  'worker_incompatible',
];

const GROUPS = {
  work: ['available', 'claimed', 'verifying', 'done', 'failed', 'cancelled'],
  waiting: HOLDS,
  reservation: ['reserved', 'launching', 'bound', 'released'],
};

/** A report lists these even when they were never reached, and then the test of coverage fails. */
export const STATES = Object.entries(GROUPS).flatMap(([group, names]) =>
  names.map((name) => `${group}: ${name}`),
);

/** Counts how often a Work or a Reservation enters each state, and the operations that landed. */
export function states(world: World): void {
  const { history } = world;
  const latest = new Map<string, string>();
  const enter = (id: string, state: string) => {
    if (latest.get(id) !== state) world.reach(state);
    latest.set(id, state);
  };

  world.on('operation', (operation: Operation) => {
    world.reach(`operation: ${operation.op}`);
    if (operation.op === 'Release' || operation.op === 'DeliveryFailure')
      world.reach(`${operation.op}: ${operation.reason}`);
    if (operation.op === 'Control' && operation.reason.startsWith('no_results'))
      world.reach('pool: paused for lack of Results');
  });
  world.on('landed', ({ transaction }: Landing) => {
    for (const work of history.work.values()) {
      const obstacle = obstacleTo(history, work, transaction.at);
      const state = work.phase === 'queued' ? 'available' : work.phase;
      enter(work.id, HOLDS.includes(obstacle) ? `waiting: ${obstacle}` : `work: ${state}`);
    }
    for (const { id, state } of history.reservations.values()) enter(id, `reservation: ${state}`);
  });
}

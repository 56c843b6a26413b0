import {
  blockerOf,
  count,
  explainWork,
  LISTING_LAG_MS,
  pauseScope,
  type QueueState,
  type QueueStats,
  quote,
  statusOf,
  summarizeWork,
  workName,
} from '@work-queue/ledger';
import { launch, settleRun, resume } from '@work-queue/ledger/views/remedies';
import type { Work } from '@work-queue/schemas';
import { isHeldLong } from '../operator/doctor/queue.ts';
import { duration } from '../wording.ts';
import { sampledWork } from './sample.ts';

const MAX_OF_A_KIND = 5;

/** Something that will not end by itself. */
export interface Concern {
  message: string;
  command: string;
}

/** Only the first few are worded, since explaining a Work reads the whole queue. */
function firstFew<Item>(items: readonly Item[], word: (item: Item) => Concern, listAll: string): Concern[] {
  const rest = items.length - MAX_OF_A_KIND;
  const more = {
    message: `${count(rest, 'more is', 'more are')} like that.`,
    command: `work-queue ${listAll}`,
  };
  return [...items.slice(0, MAX_OF_A_KIND).map(word), ...(rest > 0 ? [more] : [])];
}

/** Work that is held for good, by what holds it: a worker, or a predecessor that ended without a Result. */
function heldWork(state: QueueState, work: readonly Work[], now: number): { first: Work; amount: number }[] {
  const groups = new Map<string, { first: Work; amount: number }>();
  for (const one of work) {
    const { reason = '', hold } = statusOf(state, one, now);
    if (!hold || !['dependency_failed', 'worker_unavailable', 'worker_incompatible'].includes(reason))
      continue;
    const cause = `${reason} ${blockerOf(state, one, now)?.id ?? one.worker}`;
    const group = groups.get(cause) ?? { first: one, amount: 0 };
    groups.set(cause, { ...group, amount: group.amount + 1 });
  }
  return [...groups.values()];
}

/** What needs a person, with what stops the most Work first. */
export function concernsOf(state: QueueState, stats: QueueStats, now: number): Concern[] {
  const work = sampledWork(state);
  const explained = (one: Work, lead = `${workName(one)}:`): Concern => {
    const { message, remedies } = explainWork(state, one, now);
    const command = remedies[0]?.command ?? `work-queue explain --work-id ${one.id}`;
    return { message: `${lead} ${message}`, command };
  };

  const paused = stats.pauses.map((pause) => ({
    message: `${pause.actor} paused ${pause.gate} for ${pauseScope(pause)} ${duration(now - pause.at)} ago: ${pause.reason}.`,
    command: resume(pause).command,
  }));

  const unlaunched = Object.values(stats.pools).flatMap(({ pool, prediction }) => {
    const next = state.work.get(prediction.claims[0]?.work_id ?? '');
    // Work that has only just become runnable is about to be launched, however long it was queued before.
    const lastGrantAt = state.pools.get(pool)?.grants.at(-1)?.at ?? 0;
    const dueAt = Math.max(
      lastGrantAt,
      next?.queued_at ?? now,
      next?.retry_at ?? 0,
      next?.task.not_before ?? 0,
    );
    if (now - dueAt < LISTING_LAG_MS) return [];
    const message = `The pool ${quote(pool)} has available Work and a free slot, but nothing has launched it.`;
    return { message, command: launch(state, pool).command };
  });

  const held = heldWork(state, work, now);
  const slots = [...state.reservations.values()].filter((one) => isHeldLong(one, now));
  const unverified = work.filter(
    (one) => one.phase === 'verifying' && now - summarizeWork(state, one, now).since >= LISTING_LAG_MS,
  );
  const mentioned = new Set(held.map(({ first }) => blockerOf(state, first, now)));
  const failed = work.filter((one) => one.phase === 'failed');
  const olderFailures = stats.work_by_state.failed - failed.length;

  return [
    ...paused,
    ...unlaunched,
    ...firstFew(
      held,
      ({ first, amount }) =>
        explained(first, `${workName(first)} is stuck${amount > 1 ? `, with ${amount - 1} more` : ''}.`),
      'state --state waiting',
    ),
    ...firstFew(
      slots,
      (slot) => ({
        message: `Dispatch ${slot.id} has held a slot of ${quote(slot.pool)} for ${duration(now - slot.reserved_at)}.`,
        command: (slot.state === 'reserved' ? launch(state, slot.pool) : settleRun(slot, 'settle it'))
          .command,
      }),
      'evidence',
    ),
    ...firstFew(unverified, (one) => explained(one), 'state --state verifying'),
    ...firstFew(
      failed.filter((one) => !mentioned.has(one)),
      (one) => explained(one),
      'state --state failed',
    ),
    ...(olderFailures > 0
      ? [
          {
            message: `${count(olderFailures, 'older Work has', 'older Work have')} failed.`,
            command: 'work-queue state --state failed',
          },
        ]
      : []),
  ];
}

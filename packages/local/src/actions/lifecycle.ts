import { now, type World } from '../world/world.ts';
import type { Attempt, Run } from './records.ts';

export function newAttempt(world: World, number: number, triggeringActor: string): Attempt {
  const times = { startedAt: now(world), updatedAt: now(world) };
  return { number, status: 'pending', conclusion: null, triggeringActor, jobs: [], ...times };
}

export function setStatus(world: World, run: Run, status: Attempt['status']): void {
  run.attempt.status = status;
  run.attempt.updatedAt = now(world);
  world.onRunChange?.(run);
}

/** The other runs of a run's concurrency group. GitHub ignores the case of a group's name. */
function groupOf({ state }: World, run: Run): { active: Run[]; pending: Run[] } {
  const group = run.concurrency?.group.toLowerCase();
  const others = state.runs.filter(
    (other) =>
      other !== run &&
      other.attempt.status !== 'completed' &&
      group !== undefined &&
      other.concurrency?.group.toLowerCase() === group,
  );
  return {
    active: others.filter(({ attempt }) => attempt.status !== 'pending'),
    pending: others.filter(({ attempt }) => attempt.status === 'pending'),
  };
}

/** Queues a run's new attempt, or makes it wait for its concurrency group. */
export function admitRun(world: World, run: Run): void {
  const { active, pending } = groupOf(world, run);
  if (!run.concurrency || active.length === 0) return setStatus(world, run, 'queued');
  const { maxPending, cancelInProgress } = run.concurrency;
  if (maxPending > 1 && pending.length >= maxPending) return completeRun(world, run, 'cancelled');
  setStatus(world, run, 'pending');
  if (maxPending === 1) for (const other of pending) cancelRun(world, other);
  if (cancelInProgress) for (const other of active) cancelRun(world, other);
}

export function completeRun(world: World, run: Run, conclusion: string): void {
  run.attempt.conclusion = conclusion;
  setStatus(world, run, 'completed');
  const { active, pending } = groupOf(world, run);
  if (active.length === 0 && pending[0]) setStatus(world, pending[0], 'queued');
}

/** A run that has started is only asked to stop: it ends when its jobs have. */
export function cancelRun(world: World, run: Run, how: Attempt['cancelRequested'] = 'cancel'): void {
  run.attempt.cancelRequested = how;
  if (run.attempt.status === 'in_progress') world.onRunChange?.(run);
  else completeRun(world, run, 'cancelled');
}

/** Starts the next attempt of a completed run: all of it, or `onlyJobs` and the jobs that need them. */
export function rerun(world: World, run: Run, actor: string, onlyJobs?: string[]): void {
  if (!onlyJobs) world.artifacts?.deleteRun(run.id);
  run.earlierAttempts.push(run.attempt);
  run.attempt = { ...newAttempt(world, run.attempt.number + 1, actor), onlyJobs };
  admitRun(world, run);
}

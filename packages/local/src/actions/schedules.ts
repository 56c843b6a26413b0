import { Cron } from 'croner';
import { ADMINISTRATOR } from '../world/state.ts';
import { defaultRef, now, type World } from '../world/world.ts';
import { createRun } from './create-run.ts';
import { listenersOf, syncWorkflows } from './workflows.ts';

/** Moves the server's clock on. Each schedule that falls due on the way fires once; none fires otherwise. */
export async function advanceClock(world: World, milliseconds: number): Promise<void> {
  const from = new Date(now(world));
  world.state.clockOffsetMs += milliseconds;
  const sha = await syncWorkflows(world);
  if (!sha) return;
  for (const file of await listenersOf(world, sha, 'schedule')) {
    for (const { cron, timezone = 'UTC' } of file.triggers?.schedule ?? []) {
      let next: Date | null = null;
      try {
        next = new Cron(cron, { timezone, sloppyRanges: true }).nextRun(from);
      } catch (error) {
        world.onNotice?.(`${file.path}: the schedule "${cron}" can't be read (${(error as Error).message}).`);
      }
      if (!next || next.getTime() > from.getTime() + milliseconds) continue;
      const payload = { schedule: cron, workflow: file.path };
      createRun(world, file, {
        event: 'schedule',
        payload,
        ref: defaultRef(world),
        sha,
        actor: ADMINISTRATOR,
      });
    }
  }
}

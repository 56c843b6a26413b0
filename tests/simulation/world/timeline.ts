import { setImmediate as microtasksDone } from 'node:timers/promises';

export const START_MS = Date.UTC(2030, 0, 1);

/** Virtual time. One step runs one event, and all that follows from it without waiting, before the next. */
export class Timeline {
  now = START_MS;
  steps = 0;
  /** Latest first. */
  private readonly events: { at: number; fire: () => void }[] = [];

  after(delayMs: number, fire: () => void): void {
    const at = this.now + Math.max(0, Math.round(delayMs));
    this.events.splice(this.events.findLastIndex((event) => event.at > at) + 1, 0, { at, fire });
  }

  /** Ends when `isOver` says so, or when nothing is left to happen. */
  async run(isOver: () => boolean): Promise<void> {
    for (;;) {
      await microtasksDone();
      const event = isOver() ? undefined : this.events.pop();
      if (!event) return;
      this.now = event.at;
      this.steps++;
      event.fire();
    }
  }
}

import { GitHubError } from '@work-queue/github';
import { QueueError } from '@work-queue/ledger';
import type { Clock } from '@work-queue/ledger';
import { log } from './log.ts';

/** Reads can lag behind a write, and a write can land after its request has failed. */
const LOOK_DELAYS_MS = [1000, 2000, 4000];
const RESEND_DELAYS_MS = [1000, 2000];

export type WriteOutcome = 'sent' | 'refused' | 'unknown';

/** Sends the writes of one effect, and remembers what they may have done. The port waits out throttling. */
export class Writer {
  /** A write that people can see was applied. */
  applied = false;
  /** How the write that stopped the effect ended. */
  stoppedAs: 'refused' | 'unknown' | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly record: (operation: string, outcome: WriteOutcome) => void,
  ) {}

  /** A write that is the effect, or a part of it. After an unknown outcome it is looked for, never sent again. */
  async write<T>(operation: string, send: () => Promise<T>, look: () => Promise<T | undefined>): Promise<T> {
    try {
      const result = await this.prepare(operation, send, look);
      this.applied = true;
      return result;
    } catch (error) {
      if (isUnknown(error)) this.stoppedAs = 'unknown';
      throw error;
    }
  }

  /** As `write`, for a step without which the effect definitely doesn't happen, such as a pull request's branch. */
  async prepare<T>(
    operation: string,
    send: () => Promise<T>,
    look: () => Promise<T | undefined>,
  ): Promise<T> {
    try {
      return await this.send(operation, send);
    } catch (error) {
      if (!isUnknown(error)) throw error;
      for (const delayMs of LOOK_DELAYS_MS) {
        await this.clock.sleep(delayMs);
        const found = await look().catch(ignoreFailedRead);
        log('write.looked operation=%s found=%s', operation, found !== undefined);
        if (found !== undefined) return found;
      }
      throw error;
    }
  }

  /** A Git object is invisible until a ref names it, so it may be sent again. */
  async store<T>(operation: string, send: () => Promise<T>): Promise<T> {
    for (const delayMs of RESEND_DELAYS_MS) {
      try {
        return await this.send(operation, send);
      } catch (error) {
        if (!isUnknown(error)) throw error;
        await this.clock.sleep(delayMs);
      }
    }
    return this.send(operation, send);
  }

  private async send<T>(operation: string, send: () => Promise<T>): Promise<T> {
    let outcome: WriteOutcome = 'sent';
    try {
      return await send();
    } catch (error) {
      outcome = isUnknown(error) ? 'unknown' : 'refused';
      if (outcome === 'refused') this.stoppedAs = outcome;
      throw error;
    } finally {
      log('write.ended operation=%s outcome=%s', operation, outcome);
      this.record(operation, outcome);
    }
  }
}

function isUnknown(error: unknown): boolean {
  return error instanceof GitHubError && error.kind === 'unknown';
}

function ignoreFailedRead(error: unknown): undefined {
  if (error instanceof QueueError) return undefined;
  throw error;
}

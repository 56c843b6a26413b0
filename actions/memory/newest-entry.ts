import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { IncomingMessage } from 'node:http';
import { printable, QueueError } from '@work-queue/ledger';

const RESPONSES = 'http.client.response.finish';

/** Also gives the status of the last HTTP response that this process got meanwhile. */
async function withLastStatus<T>(action: () => Promise<T>): Promise<[T, number | undefined]> {
  let status: number | undefined;
  const note = (message: unknown): void => {
    status = (message as { response: IncomingMessage }).response.statusCode;
  };
  subscribe(RESPONSES, note);
  try {
    return [await action(), status];
  } finally {
    unsubscribe(RESPONSES, note);
  }
}

/**
 * False if there is no entry. The library reports a failed download and an outage as a miss, and a backlog that was
 * rebuilt after one would be saved over the real one. So a miss counts only when the service answers a look-up with it.
 */
export async function restoreNewest(
  restore: (options: { lookupOnly: boolean }) => Promise<string | undefined>,
): Promise<boolean> {
  if (await restore({ lookupOnly: false })) return true;
  const [key, status] = await withLastStatus(() => restore({ lookupOnly: true }));
  if (key !== undefined) {
    throw new QueueError(
      'memory_unreadable',
      'Cache-memory exists but could not be restored, so it is left as it is. Run the job again. ' +
        `If this repeats, go back to the entry before it with "gh cache delete ${printable(key)}".`,
    );
  }
  if (status !== undefined && status < 300) return false;
  throw new QueueError(
    'memory_unreachable',
    `The cache service gave ${status === undefined ? 'no answer' : `status ${status}`}, so cache-memory is left as it is. ` +
      'The cause is in the log above. Check that this job may read the cache, and run it again.',
  );
}

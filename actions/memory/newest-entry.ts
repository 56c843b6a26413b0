import { printable, QueueError } from '@work-queue/ledger';

/**
 * False if there is no entry. The library reports a failed download as a miss, and a backlog that was rebuilt after
 * one would be saved over the real one. So a miss is checked with a look-up.
 */
export async function restoreNewest(
  restore: (options: { lookupOnly: boolean }) => Promise<string | undefined>,
): Promise<boolean> {
  if (await restore({ lookupOnly: false })) return true;
  const key = await restore({ lookupOnly: true });
  if (key === undefined) return false;
  throw new QueueError(
    'memory_unreadable',
    'Cache-memory exists but could not be restored, so it is left as it is. Run the job again. ' +
      `If this repeats, go back to the entry before it with "gh cache delete ${printable(key)}".`,
  );
}

import { count, QueueError } from '@work-queue/ledger';
import { unzipSync } from 'fflate';

/** One text file of an untrusted artifact, unpacked in memory and never past `maxBytes`. */
export function readZipEntry(zip: Uint8Array, name: string, maxBytes: number): string {
  const refuse = (problem: string): QueueError =>
    new QueueError('invalid_artifact', `The artifact ${problem}.`);
  let isFound = false;
  try {
    const entries = unzipSync(zip, {
      filter(entry) {
        if (entry.name !== name) return false;
        if (isFound) throw refuse(`holds ${name} twice`);
        if (entry.originalSize > maxBytes)
          throw refuse(`holds more than ${count(maxBytes, 'byte')}. Have the job upload less`);
        isFound = true;
        return true;
      },
    });
    if (!isFound) throw refuse(`holds no ${name}, so the activate action did not upload it`);
    return new TextDecoder('utf-8', { fatal: true }).decode(entries[name]);
  } catch (error) {
    throw error instanceof QueueError
      ? error
      : refuse('is damaged, or was not uploaded by the activate action');
  }
}

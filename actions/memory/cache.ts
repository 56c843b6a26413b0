import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { exportVariable, getState, saveState } from '@actions/core';
import { CACHE_MEMORY, readFolder } from '@work-queue/backlog/memory/folder';
import { digestOf, hashText, QueueError } from '@work-queue/ledger';
import { systemRandom } from '@work-queue/queue/connect';
import { textInput } from '../support/inputs.ts';
import { thisRun } from '../support/job.ts';
import type { Step } from '../support/step.ts';
import { holdFolder, releaseFolder } from './hold.ts';

const { path, variable } = CACHE_MEMORY;

/** An entry can't be changed, so each save adds one, and a restore takes the newest with this prefix. */
function keyPrefix(): string {
  return `work-queue-memory-${hashText(textInput('cache-key') ?? thisRun().path, 16)}-`;
}

function digestOfFiles(files: ReadonlyMap<string, Buffer>): string {
  return digestOf([...files].map(([name, content]) => [name, content.toString('base64')]));
}

/** The first step of a job that asks restores it, and that step's `post` saves it. */
export async function restoreCacheMemory(step: Step): Promise<void> {
  if (process.env[variable]) return;
  await holdFolder(path);
  const { restoreCache } = await import('@actions/cache');
  if (!(await restoreCache([path], keyPrefix(), [keyPrefix()]))) {
    step.log('No cache-memory was restored: it is new, was evicted, or could not be read.');
  }
  saveState('cache', digestOfFiles(readFolder(path, step.redactor).files));
  exportVariable(variable, path);
}

export async function saveCacheMemory(step: Step, mayWrite = true): Promise<void> {
  if (!getState('cache')) return;
  await releaseFolder(path, async () => {
    if (!mayWrite) return;
    const { files, withheld } = readFolder(path, step.redactor);
    for (const name of withheld.keys()) rmSync(join(path, name));
    step.fail([...withheld.values()]);
    // A job that changed nothing must not bury another's progress, least of all after a restore that failed.
    if (digestOfFiles(files) === getState('cache')) return;
    const { saveCache } = await import('@actions/cache');
    if ((await saveCache([path], `${keyPrefix()}${thisRun().id}-${systemRandom.hex(8)}`)) !== -1) return;
    throw new QueueError(
      'memory_not_saved',
      "Cache-memory was not saved, so the next run will repeat this one's items. The cause is in the log above.",
    );
  });
}

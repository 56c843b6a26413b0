import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getState } from '@actions/core';
import { INTENTS_FILE, MAX_INTENTS_BYTES, redactIntents } from '@work-queue/effects/intents/intent-file';
import { inContext } from '@work-queue/ledger';
import { readInputFile } from '@work-queue/queue/input/files';
import { stagedArtifactName, uploadArtifact } from '../support/artifacts.ts';
import { runnerVariable, thisRun } from '../support/job.ts';
import { Step } from '../support/step.ts';

/** Runs when the job ends, even if it failed: a Claim that was finished before the failure still counts. */
export const main = (): Promise<void> =>
  Step.run(async ({ redactor }) => {
    const folder = getState('folder');
    if (!folder) return;
    const staged = await readInputFile(join(folder, INTENTS_FILE), MAX_INTENTS_BYTES);
    const redacted = inContext('Nothing was uploaded', () => redactIntents(staged, redactor));
    const file = join(await mkdtemp(join(runnerVariable('RUNNER_TEMP'), 'work-queue-upload-')), INTENTS_FILE);
    await writeFile(file, redacted);
    await uploadArtifact(stagedArtifactName(thisRun().attempt), [file]);
  });

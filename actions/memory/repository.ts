import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { exportVariable, getState, saveState } from '@actions/core';
import { branchFiles, changesBetween, commitChanges, memoryBranch } from '@work-queue/backlog/memory/branch';
import { readFolder, REPO_MEMORY, writeFolder } from '@work-queue/backlog/memory/folder';
import { count, parseJson, QueueError, validated } from '@work-queue/ledger';
import type { Connection } from '@work-queue/queue';
import { validateMemoryChanges } from '@work-queue/schemas';
import { downloadStaged, stagedArtifactName, uploadArtifact } from '../support/artifacts.ts';
import { textInput } from '../support/inputs.ts';
import { runnerVariable, thisRun } from '../support/job.ts';
import type { Step } from '../support/step.ts';
import { holdFolder, releaseFolder } from './hold.ts';

const { path, variable } = REPO_MEMORY;
const CHANGES = { name: 'memory', file: 'memory-changes.json' };

function branchPorts({ remote, clock, random }: Connection): Parameters<typeof branchFiles>[0] {
  return { branch: memoryBranch(remote, textInput('branch')), clock, random };
}

export async function restoreRepoMemory(connection: Connection, step: Step): Promise<void> {
  if (process.env[variable]) return;
  const files = await branchFiles(branchPorts(connection)).read();
  await holdFolder(path);
  writeFolder(path, files);
  const original = join(await mkdtemp(join(runnerVariable('RUNNER_TEMP'), 'work-queue-memory-')), 'original');
  await writeFile(
    original,
    JSON.stringify([...files].map(([name, content]) => [name, content.toString('base64')])),
  );
  saveState('original', original);
  exportVariable(variable, path);
  step.log(`Restored ${count(files.size, 'file')} to ${path}.`);
}

/** Uploads each changed file with the version that it started from, which is what lets the trusted job merge. */
export async function handOverRepoMemory(step: Step, mayWrite: boolean): Promise<void> {
  const original = getState('original');
  if (!original) return;
  await releaseFolder(path, async () => {
    if (!mayWrite) return;
    const restored = JSON.parse(await readFile(original, 'utf8')) as [string, string][];
    const { files, withheld } = readFolder(path, step.redactor);
    const before = restored
      .filter(([name]) => !withheld.has(name))
      .map(([name, content]) => [name, Buffer.from(content, 'base64')] as const);
    const file = join(original, '..', CHANGES.file);
    await writeFile(file, JSON.stringify(changesBetween(new Map(before), files)));
    await uploadArtifact(stagedArtifactName(thisRun().attempt, CHANGES), [file]);
    step.fail([...withheld.values()]);
  });
}

export async function commitRepoMemory(connection: Connection, step: Step): Promise<void> {
  const run = thisRun();
  const ports = branchPorts(connection);
  const content = (await downloadStaged(run.attempt, CHANGES))?.content ?? '[]';
  if (content instanceof QueueError) throw content;
  const changes = validated(
    validateMemoryChanges,
    parseJson(content, CHANGES.file),
    'invalid_artifact',
    CHANGES.file,
  );
  const { saved, problems } = await commitChanges(ports, changes, `Save the memory of run ${run.id}`);
  step.log(`Saved ${count(saved.length, 'changed file')} to branch ${ports.branch.name}.`);
  step.fail(problems);
}

/** What a reader of the manual does with an example: types it, saves it, or puts it in a workflow. */
import { expect } from '@jest/globals';
import { withCliOnPath } from '@work-queue/local';
import { parse, stringify } from 'yaml';
import type { Harness } from '../support/harness.ts';
import {
  installation,
  type Outcome,
  type ProcessOptions,
  runProcess,
  temporaryFolder,
  testEnvironment,
} from '../support/project.ts';
import { Page } from './page.ts';

export const SETTINGS = '.github/workflows/aw.json';

export interface Terminal {
  exec(command: string[], options?: ProcessOptions): Promise<Outcome>;
}

/** One with no server. By default it has the built CLI on its `PATH`. */
export function terminalIn(
  cwd: string,
  env = withCliOnPath(testEnvironment(), temporaryFolder(), installation),
): Terminal {
  return { exec: (command, options) => runProcess(command, { cwd, env: { ...env, ...options?.env } }) };
}

/** Every command of the script must succeed, in a pipeline too. */
export async function type(terminal: Terminal, script: string, options?: ProcessOptions): Promise<Outcome> {
  const outcome = await terminal.exec(['bash', '-e', '-o', 'pipefail', '-c', script], options);
  if (outcome.status === 0) return outcome;
  throw new Error(`${script}\nended with status ${outcome.status}:\n${outcome.stdout}${outcome.stderr}`);
}

/** A block that is a whole workflow names its file in its first line. */
export function asFile(block: string): Record<string, string> {
  return { [/^# (\.github\/\S+)\n/.exec(block)[1]]: block };
}

/** A workflow of one job, `example`, that has these keys. */
export function workflowOf(job: object): string {
  return stringify({ on: 'workflow_dispatch', jobs: { example: { 'runs-on': 'ubuntu-latest', ...job } } });
}

export function afterCheckout(steps: string): object[] {
  return [{ uses: 'actions/checkout@v6' }, ...parse(steps)];
}

/** The README's worker, which other pages build on. */
export function readmeWorker() {
  return parse(new Page('README.md').take('yaml', 'run-name'));
}

/** Waits for all runs. None may fail, or give an action an input that it lacks, of which a runner only warns. */
export async function expectCleanRuns(github: Harness): Promise<void> {
  await github.idle();
  const annotations = github
    .runs()
    .flatMap(({ jobs }) => Object.values(jobs).flatMap((job) => job.annotations));
  expect(github.failures()).toEqual([]);
  expect(annotations.filter(({ message }) => message.startsWith('Unexpected input'))).toEqual([]);
}

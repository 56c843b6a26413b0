import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { compileFolder } from './compile-folder.ts';

const workflow = (settings: string) =>
  `---\non: workflow_dispatch\nengine: copilot\n${settings}\n---\nWork.\n`;
const MEMORIES = 'tools: {cache-memory: true, repo-memory: true}';

function memorySteps(settings: string) {
  const { jobs } = parse(compileFolder(new Map([['a.md', workflow(settings)]])).files.get('a.lock.yml')!);
  const summary = ({ steps }) =>
    steps
      .filter(({ uses }) => /(memory|finish)$/.test(uses))
      .map((step) => step.id ?? [step.with.store, step.with.operation, step.if].join(' ').trim());
  return [summary(jobs.agent), summary(jobs.safe_outputs), jobs.safe_outputs.permissions.contents];
}

test('memory is saved only after the outputs have been delivered', () => {
  const delivered = "success() && steps.finish.outputs.work_queue_outcome != 'cancelled'";
  expect(memorySteps(MEMORIES)).toEqual([
    ['cache-memory stage', 'repo-memory'],
    ['finish', `cache-memory commit ${delivered}`, `repo-memory commit ${delivered}`],
    'write',
  ]);
});

test('a preview reads memory and never saves it', () => {
  expect(memorySteps(`${MEMORIES}\nsafe-outputs: {staged: true}`)).toEqual([
    ['cache-memory read', 'repo-memory read'],
    ['finish'],
    'read',
  ]);
});

test('a workflow that is passed over is named, with the command that compiles it', () => {
  const folder = new Map([['greet.md', workflow('safe-outputs: {add-comment: }')]]);
  expect(() => compileFolder(folder)).toThrow('work-queue compile greet');
  const { notes } = compileFolder(folder.set('a.md', workflow(MEMORIES)));
  expect(notes).toEqual([expect.stringContaining('work-queue compile greet')]);
  expect(compileFolder(folder.set('greet.lock.yml', 'on: push')).notes).toEqual([]);
});

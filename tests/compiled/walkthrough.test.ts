import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { Project, temporaryFolder } from '../support/project.ts';
import { DISPATCHER, ENGINE, README, WORK, WORKER } from './readme-check.ts';

test('two Markdown files, compile, submit-work and dispatch --wait end in a Result', async () => {
  const project = new Project({
    'README.md': README,
    '.github/workflows/queue-worker.md': WORKER,
    '.github/workflows/queue-dispatcher.md': DISPATCHER,
    '.github/workflows/aw.json': { work_queue: { concurrency: 1 } },
    'work.json': WORK,
  });
  expect(await project.cli(['compile', 'queue-worker', 'queue-dispatcher'])).toMatchObject({ status: 0 });
  const lock = readFileSync(join(project.root, '.github/workflows/queue-worker.lock.yml'));
  const { agent, safe_outputs, ...otherJobs } = parse(lock.toString()).jobs;
  expect(otherJobs).toEqual({});
  expect(lock.length).toBeLessThanOrEqual(6000);
  expect(agent.steps.length + safe_outputs.steps.length).toBeLessThanOrEqual(12);
  project.commit();

  const state = temporaryFolder();
  const report = join(temporaryFolder(), 'report.json');
  const rehearse = async (script: string) => {
    const options = ['--name', 'octo/kettle', '--state', state, '--report', report, '--engine', ENGINE];
    const outcome = await project.cli(['local', ...options, '--', 'sh', '-ec', script]);
    expect([outcome.status, outcome.stderr]).toEqual([0, expect.not.stringContaining('fail')]);
    return outcome.stdout;
  };
  await rehearse(`
    work-queue --repo octo/kettle submit-work \\
      --file work.json --worker-profile queue-worker --request-id readme-check-1
    work-queue --repo octo/kettle dispatch queue-dispatcher --wait`);
  const { runs } = JSON.parse(readFileSync(report, 'utf8'));
  expect(runs).toMatchObject([
    { workflow: 'queue-dispatcher.lock.yml', conclusion: 'success' },
    { workflow: 'queue-worker.lock.yml', conclusion: 'success' },
  ]);
  const summary = readFileSync(join(state, `runs/${runs[1].id}/logs/attempt-1/safe_outputs.md`), 'utf8');
  expect(summary).toMatch(/how to set up.* It does not/);

  const shown = await rehearse(
    'work-queue --repo octo/kettle state; work-queue --repo octo/kettle stats --json',
  );
  const [tree, stats] = shown.split(/^(?=\{)/m);
  expect(tree).toContain('done');
  expect(JSON.parse(stats)).toMatchObject({
    work_by_state: { done: 1, available: 0, claimed: 0, verifying: 0 },
    delivery_by_state: { verified: 1 },
    native_reservations: 0,
  });
});

import { expect, test } from '@jest/globals';
import { SeededFaults, type FaultRates } from '@work-queue/local/faults/seeded';
import { trackerOf } from '@work-queue/local';
import { startHarness, type Harness } from '../support/harness.ts';
import { apiStep, workflow } from './workflows.ts';

async function disturbed(rates: FaultRates, seed = 1, files = {}) {
  const github = await startHarness(files);
  const faults = new SeededFaults(github.world, {
    rates,
    seed,
    killJob: (id) => github.server.executor.killJob(id),
  });
  github.server.traffic.interceptors.push(faults.intercept);
  return github;
}

function call({ server }: Harness, path: string, body?: object) {
  const init = {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `token ${server.token}` },
    body: JSON.stringify(body),
  };
  return fetch(`${server.apiUrl}/repos/${server.repository}${path}`, init);
}

async function openIssues(github: Harness, amount: number) {
  const replies = [];
  while (replies.length < amount) replies.push(await call(github, '/issues', { title: 'An Issue' }));
  return replies;
}

test('api-5xx fails some requests after their write and some before, the same ones for a seed', async () => {
  const play = async (seed: number) => {
    const github = await disturbed({ 'api-5xx': 0.5 }, seed);
    const statuses = (await openIssues(github, 30)).map(({ status }) => status);
    return { statuses, created: trackerOf(github.world).issues.length };
  };
  const { statuses, created } = await play(1);
  expect(created).toBeGreaterThan(statuses.filter((status) => status === 201).length);
  expect(created).toBeLessThan(30);
  expect(await play(1)).toEqual({ statuses, created });
  expect((await play(2)).statuses).not.toEqual(statuses);
});

test('throttle refuses without writing, with retry-after, a spent quota, or only a message', async () => {
  const github = await disturbed({ throttle: 1 });
  const forms = (await openIssues(github, 60)).map(({ headers }) =>
    headers.has('retry-after') ? 'wait' : headers.get('x-ratelimit-remaining') === '0' ? 'quota' : 'message',
  );
  expect(new Set(forms)).toEqual(new Set(['wait', 'quota', 'message']));
  expect(trackerOf(github.world).issues).toEqual([]);
});

test('stale-list hides what is new, for longer from a filtered listing of runs', async () => {
  const github = await disturbed({ 'stale-list': 1 }, 1, workflow('w', {}));
  github.hold();
  await github.dispatch('w.yml');
  const listed = async (query: string) =>
    (await (await call(github, `/actions/runs${query}`)).json()).workflow_runs.length;
  expect(await listed('')).toBe(0);
  await github.advance(120_000);
  expect([await listed('?per_page=5'), await listed('?per_page=5&status=queued')]).toEqual([1, 0]);
});

test('git-read fails a fetch, and git-ack fails a push that landed', async () => {
  const github = await disturbed({ 'git-read': 1, 'git-ack': 1 }, 1, { 'a.txt': 'text' });
  expect((await github.exec(['git', 'ls-remote', github.server.cloneUrl])).stderr).toContain('503');
  expect((await github.exec(['git', 'push', github.server.cloneUrl, 'HEAD:refs/heads/x'])).status).not.toBe(
    0,
  );
  expect(await github.readFile('x', 'a.txt')).toBe('text');
});

test('kill-job ends a job at one of its requests', async () => {
  const steps = Array.from({ length: 12 }, () => apiStep('GET', ''));
  const github = await disturbed({ 'kill-job': 1 }, 1, workflow('w', {}, { only: { steps } }));
  await github.run('w.yml');
  expect(github.failures()).toEqual([expect.stringContaining('lost communication')]);
});

test('a checkout outlasts two failed fetches, as the real action does', async () => {
  const github = await startHarness(
    workflow('w', {}, { only: { steps: [{ uses: 'actions/checkout@v5' }] } }),
  );
  github.fault('fetch', { answer: 503, times: 2 });
  expect((await github.run('w.yml')).conclusion).toBe('success');
  github.fault('fetch', { answer: 503, times: 3 });
  expect((await github.run('w.yml')).conclusion).toBe('failure');
});

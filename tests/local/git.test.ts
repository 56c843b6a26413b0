import { expect, test } from '@jest/globals';
import { mintJobToken } from '@work-queue/local';
import { startHarness, type Actor, type Harness } from '../support/harness.ts';
import { temporaryFolder } from '../support/project.ts';
import { workflow } from './workflows.ts';

const push = (github: Harness, refspec: string, as?: Actor) =>
  github.exec(['git', 'push', github.server.cloneUrl, refspec], { as });
const asJob = ({ world }: Harness, contents: string) => ({
  token: mintJobToken(world, { runId: 1, jobId: 1, permissions: { contents } }),
});

test('a filtered, shallow clone can fetch an old commit and a blob by ID', async () => {
  const github = await startHarness({ 'a.txt': 'old' });
  const old = github.project.git('rev-parse', 'HEAD');
  await github.commit({ 'a.txt': 'new' });
  const script = `git clone -q --bare --depth=1 --filter=blob:none "$0" . && git rev-list --objects --missing=print HEAD | grep -c '^?' &&
    git fetch -q --depth=1 origin ${old} && git show ${old}:a.txt`;
  const outcome = await github.exec(['sh', '-c', script, github.server.cloneUrl], {
    cwd: temporaryFolder(),
    as: 'read',
  });
  expect(outcome).toMatchObject({ status: 0, stdout: '1\nold' });
});

test.each([0, 2])('each listing in protocol %d has the refs as they are then', async (version) => {
  const github = await startHarness();
  const list = ['git', '-c', `protocol.version=${version}`, 'ls-remote', github.server.cloneUrl];
  for (const text of ['one', 'two']) {
    const tip = await github.commit({ 'a.txt': text });
    expect((await github.exec(list)).stdout).toContain(`${tip}\trefs/heads/main`);
  }
  expect((await github.exec(list, { as: 'none' })).stderr).toContain('not found');
});

test('reading and pushing each need their permission', async () => {
  const github = await startHarness();
  const list = (as: Actor) => github.exec(['git', 'ls-remote', github.server.cloneUrl], { as });
  expect((await list({ token: 'unknown' })).stderr).toContain('Authentication failed');
  expect((await list(asJob(github, 'none'))).stderr).toContain('not found');
  expect((await push(github, 'HEAD:refs/heads/x', asJob(github, 'read'))).stderr).toContain('403');
  expect((await push(github, 'HEAD:refs/heads/x', 'triage')).stderr).toContain('denied to local-triage');
  expect((await push(github, 'HEAD:refs/heads/x', asJob(github, 'write'))).status).toBe(0);
  expect(github.counts()).toEqual({ pushes: 1, rejected_pushes: 2, api_requests: 0 });
});

test("a job's token can't push a changed workflow", async () => {
  const github = await startHarness(workflow('w', {}));
  github.project.commit(workflow('w', { name: 'Changed' }));
  const refused = await push(github, 'HEAD:refs/tags/t', asJob(github, 'write'));
  expect(refused.stderr).toContain(
    'refusing to allow a GitHub App to create or update workflow `.github/workflows/w.yml`',
  );
  expect((await push(github, 'HEAD:refs/tags/t', 'write')).status).toBe(0);
});

test('a ruleset refuses with GH013 and leaves the ref alone', async () => {
  const github = await startHarness({ 'a.txt': '1' });
  github.world.state.repository.rulesets.push(
    { name: 'history', target: 'branch', include: ['~ALL'], rules: ['non_fast_forward', 'deletion'] },
    { name: 'signed', target: 'branch', include: ['refs/heads/signed/**/*'], rules: ['required_signatures'] },
  );
  github.project.commit({ 'a.txt': '2' });
  expect((await push(github, 'HEAD:refs/heads/signed/a/b')).stderr).toMatch(
    /GH013.*verified signatures.*push declined/s,
  );
  expect((await push(github, 'HEAD:refs/heads/x')).status).toBe(0);
  expect((await push(github, '+HEAD~:refs/heads/x')).stderr).toMatch(/GH013.*force-push/s);
  expect((await push(github, ':refs/heads/x')).stderr).toMatch(/GH013.*delete/s);
  expect(await github.readFile('x', 'a.txt')).toBe('2');
});

test('a push can lose a race, or land and lose its reply', async () => {
  const github = await startHarness();
  github.project.commit({ 'a.txt': 'first' });
  github.project.commit({ 'a.txt': 'second' });
  github.fault('push', { before: () => push(github, 'HEAD~:refs/heads/x') });
  expect((await push(github, 'HEAD:refs/heads/x')).stderr).toContain('remote rejected');
  expect(await github.readFile('x', 'a.txt')).toBe('first');

  github.fault('push', { applied: true, answer: 502 });
  expect((await push(github, 'HEAD:refs/heads/x')).status).not.toBe(0);
  expect(await github.readFile('x', 'a.txt')).toBe('second');
  expect(github.counts()).toMatchObject({ pushes: 2, rejected_pushes: 1 });
});

import { expect, test } from '@jest/globals';
import { tasks } from '../support/queue-workflows.ts';
import { keysOf, node, type Operator, startOperator } from './operator.ts';

/** Runs the CLI on the pseudo-terminal of script(1). `answer` is typed at the prompt, once `meanwhile` is done. */
async function inTerminal(
  { github }: Operator,
  line: string,
  answer: string,
  meanwhile?: () => Promise<unknown>,
) {
  const { status, stdout } = await github.exec(['script', '-qec', `work-queue ${line}`, '/dev/null'], {
    env: { NO_COLOR: '1' },
    keepInputOpen: true,
    onSpawn(child) {
      let screen = '';
      child.stdout?.on('data', async function watch(chunk) {
        if (!(screen += chunk).includes('to go on: ')) return;
        child.stdout?.off('data', watch);
        await meanwhile?.();
        child.stdin?.write(answer);
      });
    },
  });
  return { status, screen: stdout };
}

test('clear refuses CI and a missing terminal before it sends anything', async () => {
  const queue = await startOperator();
  queue.github.forgetRequests();
  for (const name of ['CI', 'GITHUB_ACTIONS', 'COPILOT_AGENT_SESSION_ID']) {
    await queue.fails('clear --reason x --dry-run', 'clear_in_ci', { env: { [name]: 'true' } });
  }
  await queue.fails('clear --hard --reason x', 'clear_needs_terminal', { input: 'reset local/repository\n' });
  await queue.fails('clear --reason x --yes', 'usage');
  expect(queue.github.requests()).toEqual([]);
});

test('clear cancels what its operator confirmed, and a repeat leaves later Work alone', async () => {
  const queue = await startOperator({ settings: { drain: true, concurrency: 1 } });
  await queue.add(tasks(2));
  const line = 'clear --reason incident --request-id wipe';
  const yes = 'clear local/repository\r';
  const before = await queue.text();
  await queue.refused(`${line} --dry-run`, 'role_required', { as: 'write' });
  const preview = await queue.json(`${line} --dry-run`, { as: 'maintain' });
  expect([keysOf(preview.work), preview.open_claims]).toEqual([['task-0', 'task-1'], 1]);
  for (const answer of ['y\r', '\x03']) {
    expect(await inTerminal(queue, line, answer)).toEqual({
      status: 1,
      screen: expect.stringContaining('Nothing was changed'),
    });
  }
  expect(await queue.text()).toBe(before);

  const raced = await inTerminal(queue, line, yes, () =>
    queue.json('reprioritize --work-id task-1 --priority 1 --reason x'),
  );
  expect(raced).toEqual({ status: 5, screen: expect.stringContaining('went from priority 3 to 1') });
  const cleared = await inTerminal(queue, line, yes, () => queue.add([node('later')]));
  expect(cleared).toEqual({ status: 0, screen: expect.stringContaining('Cancelled 2 Work and 1 Claim') });
  const repeated = await inTerminal(queue, line, '');
  expect(repeated).toEqual({
    status: 0,
    screen: expect.stringMatching(/accepted before[^]*Cancelled 2 Work/),
  });
  const cancelled = 'cancelled: incident';
  expect(await queue.states()).toEqual({ 'task-0': cancelled, 'task-1': cancelled, later: 'available' });
  expect(await queue.heldSlots()).toBe(1);
});

test('a hard reset needs a paused queue at rest, and the very revision that was confirmed', async () => {
  const queue = await startOperator({ settings: { drain: true } });
  await queue.add(tasks(1));
  const line = 'clear --hard --reason fresh --request-id reset';
  const yes = 'reset local/repository\r';
  expect(await queue.refused(`${line} --dry-run`, 'reset_refused')).toMatch(
    /Pause admission and grants[^]*1 held slot/,
  );
  await queue.json('control --pause-admission --pause-grants --reason reset');
  queue.failRuns();
  await queue.json('reconcile');
  const raced = await inTerminal(queue, line, yes, () => queue.json('compact'));
  expect(raced).toEqual({ status: 5, screen: expect.stringContaining('has moved on') });

  const { git_sha } = await queue.json(`${line} --dry-run`);
  const { policy, pauses, deployments } = await queue.state();
  expect(await inTerminal(queue, line, yes)).toEqual({
    status: 0,
    screen: expect.stringContaining(`history is at ${git_sha}`),
  });
  expect(await queue.state()).toMatchObject({ policy, pauses, deployments, priorGitSha: git_sha });
  expect(await queue.states()).toEqual({});
  expect(await queue.github.world.repository.isAncestor(git_sha, 'refs/heads/work-queue')).toBe(true);
  expect((await inTerminal(queue, line, '')).screen).toContain(`history is at ${git_sha}`);
});

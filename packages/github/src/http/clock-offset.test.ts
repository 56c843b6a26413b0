import { expect, test } from '@jest/globals';
import { connectGitHub } from '../connect.ts';

test('a reply that is read minutes after GitHub dated it does not set the clock back', async () => {
  let now = Date.UTC(2030, 0, 1);
  const clock = { now: () => now, sleep: async () => undefined };
  const exchange = async () => {
    const headers = { date: new Date(now).toUTCString() };
    now += 170_000;
    return { status: 200, headers, data: { total_count: 0, workflows: [] } };
  };
  const address = { serverUrl: 'http://127.0.0.1:0', apiUrl: 'http://127.0.0.1:0', repository: 'a/b' };
  const github = connectGitHub({ ...address, token: 'token', clock, exchange });
  expect(await github.listWorkflows()).toEqual([]);
  expect(github.clockOffsetMs()).toBe(0);
});

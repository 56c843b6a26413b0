import { expect, test } from '@jest/globals';
import { replay } from '@work-queue/ledger';
import { ledgerOf, payload, startQueue } from './project.ts';

test('32 processes that submit at once, to a queue that does not exist yet, all land once', async () => {
  const github = await startQueue();
  const outcomes = await Promise.all(
    Array.from({ length: 32 }, (_, index) =>
      github.cli(['submit-work', '--file', '-', '--json'], {
        input: JSON.stringify(payload(`task ${index}`)),
      }),
    ),
  );
  expect(outcomes.map((outcome) => outcome.json())).toMatchObject(
    Array(32).fill({ work: [{ created: true }] }),
  );
  const { state } = replay((await ledgerOf(github))!);
  expect([...state.work.keys()].sort()).toEqual(
    outcomes.map((outcome) => outcome.json().work[0].work_id).sort(),
  );
  expect(state.seq).toBe(32);
});

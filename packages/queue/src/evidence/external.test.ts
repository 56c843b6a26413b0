import { expect, test } from '@jest/globals';
import { json, stub } from '@work-queue/github/testing/stub';
import { emptyState, evidenceKey, type QueueError } from '@work-queue/ledger';
import { ExternalReadings } from './external.ts';

const dependency = { kind: 'issue', repository: 'o/r', number: 1, condition: 'closed' } as const;

test.each([
  [403, true],
  [404, true],
  [500, undefined],
])("a dependency that the App's token reads as %d is then read with the job's: %s", async (status, holds) => {
  const { github: effectsGitHub, clock } = await stub([json(status, { message: 'No' })]);
  const ports = { effectsGitHub, clock, github: { conditionHolds: async () => true } };
  const problems: QueueError[] = [];
  const readings = new ExternalReadings(ports as never, problems);
  const state = emptyState();
  await readings.refresh(state, 'one-page', [], [dependency]);
  const emitted: object[] = [];
  readings.record({ state, emit: (operation: object) => emitted.push(operation) } as never);
  expect(emitted).toEqual(
    holds ? [{ op: 'Evidence', evidence: { key: evidenceKey(dependency), holds } }] : [],
  );
  expect(problems).toHaveLength(holds ? 0 : 1);
});

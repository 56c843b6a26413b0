import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { temporaryFolder } from '../../tests/support/project.ts';
import { tryToHold } from './hold.ts';

test('of the jobs that all find the holder of a folder dead, one gets it', async () => {
  const root = temporaryFolder();
  symlinkSync(join(root, 'ended-1'), join(root, 'memory.holder'));
  const tokens = ['a', 'b', 'c'].map((job) => join(root, `${job}-${process.pid}`));
  for (const token of tokens) writeFileSync(token, '');
  const held = await Promise.all(tokens.map((token) => tryToHold(join(root, 'memory'), token)));
  expect(held.sort()).toEqual([false, false, true]);
});

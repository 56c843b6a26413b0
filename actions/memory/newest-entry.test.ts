import { expect, test } from '@jest/globals';
import { restoreNewest } from './newest-entry.ts';

test('an entry that cannot be downloaded is not taken for one that was evicted', async () => {
  expect(await restoreNewest(async () => 'key')).toBe(true);
  expect(await restoreNewest(async () => undefined)).toBe(false);
  const listedOnly = restoreNewest(async ({ lookupOnly }) => (lookupOnly ? 'key' : undefined));
  await expect(listedOnly).rejects.toThrow('gh cache delete key');
});

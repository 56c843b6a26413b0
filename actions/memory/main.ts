import { choiceInput, invalidInput } from '../support/inputs.ts';
import { runAction } from '../support/run.ts';
import { restoreCacheMemory } from './cache.ts';
import { commitRepoMemory, restoreRepoMemory } from './repository.ts';

export const main = (): Promise<void> =>
  runAction(async (connection, step) => {
    const store = choiceInput('store', ['cache-memory', 'repo-memory']);
    const isCommit = choiceInput('operation', ['restore', 'read', 'commit']) === 'commit';
    if (store === 'repo-memory') return (isCommit ? commitRepoMemory : restoreRepoMemory)(connection, step);
    if (isCommit)
      throw invalidInput('operation', 'commit', 'restore or read; a cache is saved by its own job');
    await restoreCacheMemory(step);
  });

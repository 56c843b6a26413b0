import { textInput } from '../support/inputs.ts';
import { Step } from '../support/step.ts';
import { saveCacheMemory } from './cache.ts';
import { handOverRepoMemory } from './repository.ts';

export const main = (): Promise<void> =>
  Step.run(async (step) => {
    const operation = textInput('operation');
    await saveCacheMemory(step, operation);
    await handOverRepoMemory(step, operation !== 'read');
  });

import { reconcile } from '@work-queue/queue';
import { textInput } from '../support/inputs.ts';
import { runAction } from '../support/run.ts';
import { reportRecovery } from './report.ts';
import { retryAsAsked } from './retry.ts';

export const main = (): Promise<void> =>
  runAction(async (ports, step) => {
    const launched = await retryAsAsked(ports, step);
    const result = await reconcile(ports, { dispatchId: textInput('dispatch-id') });
    const changed = result.changed || launched !== undefined;
    reportRecovery(step, { ...result, changed, launches: [...(launched ?? []), ...result.launches] });
  });

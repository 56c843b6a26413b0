import { reconcile } from '@work-queue/queue';
import { textInput } from '../support/inputs.ts';
import { runAction } from '../support/run.ts';
import { reportRecovery } from './report.ts';

export const main = (): Promise<void> =>
  runAction(async (ports, step) => {
    reportRecovery(step, await reconcile(ports, { dispatchId: textInput('dispatch-id') }));
  });

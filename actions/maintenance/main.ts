import { maintain } from '@work-queue/queue';
import { reportRecovery } from '../reconcile/report.ts';
import { runAction } from '../support/run.ts';

export const main = (): Promise<void> =>
  runAction(async (ports, step) => {
    reportRecovery(step, await maintain(ports));
  });

import { parseDeclaration } from '@work-queue/effects';
import { applyIntents, finishWorker } from '@work-queue/queue';
import { downloadStaged } from '../support/artifacts.ts';
import { boundsInput, roleInput, safeOutputsInput, thisAssignment, thisRun } from '../support/job.ts';
import { runAction } from '../support/run.ts';
import { saveDiagnostics } from './diagnostics.ts';
import { reportApplied, reportFinish } from './report.ts';

export const main = (): Promise<void> =>
  runAction(async (ports, step) => {
    const [run, role, { redactor }] = [thisRun(), roleInput(), step];
    const bounds = boundsInput(role);
    const declared = parseDeclaration(await safeOutputsInput(), 'The input safe-outputs');
    if (role !== 'worker') {
      const staged = await downloadStaged(run.attempt);
      return reportApplied(
        step,
        await applyIntents(ports, { run, role, bounds, declared, redactor, staged }),
      );
    }
    const result = await finishWorker(ports, {
      run,
      assignment: thisAssignment(),
      readStaged: async () => (await downloadStaged(1))?.content,
      workers: bounds.workers,
      staged: declared.staged,
      redactor,
    });
    reportFinish(step, result);
    await saveDiagnostics(step, result, run.attempt);
  });

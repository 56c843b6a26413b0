import { parseDeclaration } from '@work-queue/effects';
import { applyIntents, finishWorker } from '@work-queue/queue';
import { downloadStaged } from '../support/artifacts.ts';
import { runHook } from '../support/hook.ts';
import { boundsInput, roleInput, safeOutputsInput, thisAssignment, thisRun } from '../support/job.ts';
import { saveDiagnostics } from './diagnostics.ts';
import { reportApplied, reportFinish } from './report.ts';

export const main = (): Promise<void> =>
  runHook({ sweep: false }, async (ports, step) => {
    const [run, role, { redactor }] = [thisRun(), roleInput(), step];
    const bounds = boundsInput(role);
    const declared = parseDeclaration(await safeOutputsInput(), 'The input safe-outputs');
    if (role !== 'worker') {
      const staged = await downloadStaged(run.attempt);
      const applied = await applyIntents(ports, { run, role, bounds, declared, redactor, staged });
      reportApplied(step, applied);
      if (role === 'standalone') return undefined;
      return [applied.submitted, applied.dispatched].flatMap((request) => request?.launches ?? []);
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
    return result.outcome === 'staged_preview' ? undefined : result.launches;
  });

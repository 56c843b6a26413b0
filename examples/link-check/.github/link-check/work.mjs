// Does one Claim, which `work-queue each` puts on standard input.
import { execFileSync } from 'node:child_process';
import { json } from 'node:stream/consumers';
import { checkFile } from './check.mjs';
import { combine, fitToResult, issueOf } from './findings.mjs';

const { work, results } = await json(process.stdin);
const call = (tool, args) => execFileSync('work-queue', [tool, JSON.stringify(args)], { stdio: 'inherit' });

const findings = combine(
  work.step === 'check' ? work.paths.map(checkFile) : results.flatMap(({ result }) => result ?? []),
);
if (work.step === 'report') call('create_issue', issueOf(findings, work.files));
call('work_queue_claim_finish', { outcome: 'completed', result: fitToResult(findings) });

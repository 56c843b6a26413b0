// Does one Claim, which `work-queue each` puts on standard input.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { checkFile } from './check.mjs';
import { combine, fitToResult, issueOf } from './findings.mjs';

const { work, results } = await json(process.stdin);

const findings = combine(
  work.step === 'check' ? work.paths.map(checkFile) : results.flatMap(({ result }) => result ?? []),
);
if (work.step === 'report') {
  execFileSync('work-queue', ['create_issue'], { input: JSON.stringify(issueOf(findings, work.files)) });
}
writeFileSync(`${process.env.WORK_QUEUE_DIR}/result.json`, JSON.stringify(fitToResult(findings)));

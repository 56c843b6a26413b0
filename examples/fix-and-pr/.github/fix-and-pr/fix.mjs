// Does one Claim, which `work-queue each` puts on standard input.
import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { tidied } from './tidy.mjs';

const { path } = (await json(process.stdin)).work;
const call = (tool, args) => execFileSync('work-queue', [tool, JSON.stringify(args)], { stdio: 'inherit' });

const content = existsSync(path) && tidied(path);
if (content) {
  writeFileSync(path, content);
  // This takes the workspace's changes and then undoes them, so the next Claim starts clean.
  call('create_pull_request', {
    title: `Tidy whitespace in ${path.slice(-200)}`,
    body: 'Removes whitespace at the ends of lines, and ends the file with a newline.',
  });
} else {
  call('noop', { message: `${path} was fixed or removed since it was submitted.` });
}

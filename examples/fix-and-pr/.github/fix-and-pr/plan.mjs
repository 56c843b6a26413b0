// Prints the payload of one Work for each file of the current folder that needs tidying.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { tidied } from './tidy.mjs';

/** Somebody has to review each of them. */
const MAX_PULL_REQUESTS = 20;
/** Well within what a pull request may hold. */
const MAX_FILE_BYTES = 500_000;

const git = (...args) => execFileSync('git', args, { encoding: 'utf8', maxBuffer: Infinity });
const folder = git('rev-parse', '--show-prefix').slice(0, -1);

// No pull request from a worker may touch .github. Modes that start with 100 are plain files.
const untidy = git('ls-files', '-z', '--stage', '--', ':!.github')
  .split('\0')
  .filter((entry) => entry.startsWith('100'))
  .map((entry) => ({ blob: entry.split(' ')[1], path: entry.slice(entry.indexOf('\t') + 1) }))
  .filter(({ path }) => statSync(path).size <= MAX_FILE_BYTES && tidied(path));

// A Work's ID comes from its content. With the blob in it, one version of a file gets one pull request, ever.
const payloads = untidy.slice(0, MAX_PULL_REQUESTS).map(({ path, blob }) => ({
  path,
  blob,
  effect_contract: { version: 1, outputs: [{ type: 'create_pull_request', min: 0, max: 1 }] },
  resource_scope: {
    version: 1,
    resources: [{ repository: process.env.GITHUB_REPOSITORY, kind: 'pull_request', path: folder + path }],
  },
}));
console.error(`Files to tidy: ${untidy.length}. Submitted: ${payloads.length}.`);
console.log(JSON.stringify(payloads));

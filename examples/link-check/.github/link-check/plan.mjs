// Prints the graph for the Markdown files of the current folder: checks, then merges if needed, then one report.
import { execFileSync } from 'node:child_process';
import { isMarkdown } from './markdown-files.mjs';

const MAX_PREDECESSORS = 64;
/** Past this, a Work takes several files, to stay well within the limits on Work and launches. */
const MAX_CHECKS = 1024;
/** Their results of 4 KiB together fill an Issue, and one run takes them all. */
const MERGES = MAX_CHECKS / MAX_PREDECESSORS;

const READ_ONLY = { kind: 'none' };
const ONE_ISSUE = { version: 1, outputs: [{ type: 'create_issue', min: 1, max: 1 }] };

/** Like cards, so that a folder with many broken links is spread over all results. */
function deal(items, hands) {
  const length = Math.min(items.length, hands);
  return Array.from({ length }, (_, hand) => items.filter((_, index) => index % hands === hand));
}

/** With "settled", a check that fails doesn't hold back the report, which counts its files as not checked. */
const after = (nodes) => nodes.map(({ node_key }) => ({ kind: 'work', node_key, on: 'settled' }));

const listing = execFileSync('git', ['ls-files', '-z', '--stage'], { encoding: 'utf8', maxBuffer: Infinity });
// Modes that start with 100 are plain files, as against symbolic links and submodules.
const files = listing
  .split('\0')
  .filter((entry) => entry.startsWith('100') && isMarkdown(entry))
  .map((entry) => entry.slice(entry.indexOf('\t') + 1));

const checks = deal(files, MAX_CHECKS).map((paths, index) => ({
  node_key: `check-${index + 1}`,
  payload: { step: 'check', paths, effect_contract: READ_ONLY },
}));
const merges = deal(checks, checks.length > MAX_PREDECESSORS ? MERGES : 0).map((group, index) => ({
  node_key: `merge-${index + 1}`,
  payload: { step: 'merge', effect_contract: READ_ONLY },
  depends_on: after(group),
}));
const report = {
  node_key: 'report',
  payload: { step: 'report', files: files.length, effect_contract: ONE_ISSUE },
  depends_on: after(merges.length > 0 ? merges : checks),
};
console.log(JSON.stringify([...checks, ...merges, report]));

// Does one Claim, which `work-queue each` puts on standard input.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';

const MAX_PREDECESSORS = 64;

const call = (tool, args) => execFileSync('work-queue', [tool, JSON.stringify(args)], { stdio: 'inherit' });
/** Another attempt would read the same file, so none is made. */
const failForGood = (reason) =>
  call('work_queue_claim_finish', { outcome: 'cancelled', permanent: true, reason });

/** Stages one branch for each CSV file, and the report. They are admitted with this Work's Result, or not at all. */
function plan() {
  const files = readdirSync('.').filter((name) => /\.csv$/i.test(name));
  if (files.length > MAX_PREDECESSORS) {
    throw new Error(`There are ${files.length} CSV files, and a report can wait for ${MAX_PREDECESSORS}.`);
  }
  const branches = files.map((file) => ({
    node_key: file,
    payload: { step: 'total', file, effect_contract: { kind: 'none' } },
  }));
  const report = {
    node_key: 'report',
    payload: {
      step: 'report',
      effect_contract: { version: 1, outputs: [{ type: 'create_issue', min: 1, max: 1 }] },
    },
    // Without "settled", one failed branch would hold the report until someone retried it.
    depends_on: files.map((file) => ({ kind: 'work', node_key: file, on: 'settled' })),
  };
  call('work_queue_submit', { nodes: [...branches, report] });
}

/** Adds up the lines of `item,units` below the header. */
function total({ work: { file } }) {
  let units = 0;
  for (const [index, line] of readFileSync(file, 'utf8').split('\n').entries()) {
    if (index === 0 || line.trim() === '') continue;
    const [, whole] = /^[^",]*,\s*(\d+)\s*$/.exec(line) ?? [];
    if (!whole) return failForGood(`Line ${index + 1} is not an item, a comma and a whole number.`);
    units += Number(whole);
  }
  call('work_queue_claim_finish', { outcome: 'completed', result: { units } });
}

function report({ results }) {
  // A follow-up's key starts with its parent's.
  const lines = results.map(({ node_key, state, result, reason, detail }) => {
    const outcome = state === 'done' ? `${result.units} units` : `${state}. ${detail ?? reason}`;
    return `    ${node_key.replace('plan/', '')}: ${outcome}`;
  });
  const done = results.filter(({ state }) => state === 'done');
  const units = done.reduce((sum, { result }) => sum + result.units, 0);
  call('create_issue', {
    title: `${units} units in ${done.length} of ${results.length} files`,
    body: lines.sort().join('\n') || 'There are no CSV files.',
  });
}

const claim = await json(process.stdin);
({ plan, total, report })[claim.work.step](claim);

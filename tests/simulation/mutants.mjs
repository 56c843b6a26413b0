// Plants each bug in turn, as the sources are loaded, and requires the simulator to catch it.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { edited, ROOT } from './loading/edits.mjs';
import { plants } from './loading/plants.mjs';

const MAX_SEEDS = 3000;
const SIMULATE = fileURLToPath(new URL('simulate.mjs', import.meta.url));

const simulate = (...options) =>
  spawnSync(process.execPath, [SIMULATE, ...options], { encoding: 'utf8', maxBuffer: Infinity });

function judge(name) {
  const { edits, caughtBy } = plants[name];
  try {
    for (const [path] of edits) edited(path, readFileSync(new URL(path, ROOT), 'utf8'), name);
  } catch (error) {
    return { verdict: 'NO LONGER APPLIES', detail: error.message };
  }
  const { stdout, stderr } = simulate('--plant', name, '--seeds', String(MAX_SEEDS), '--bail');
  const [failure, seed, rule] = /(?<=^FAILED )seed (\d+): \[(.+?)\].*/m.exec(stdout) ?? [];
  if (!failure) return { verdict: 'MISSED', detail: stderr.trim() || `no violation in ${MAX_SEEDS} seeds` };
  if (!caughtBy.includes(rule)) return { verdict: 'WRONG RULE', detail: failure };
  if (simulate('--seed', seed).status !== 0) return { verdict: 'FAILS WITHOUT IT', detail: failure };
  return { verdict: 'caught', detail: failure };
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(plants);
const unknown = names.find((name) => !Object.hasOwn(plants, name));
if (unknown) {
  console.error(`There is no plant "${unknown}". Choose from: ${Object.keys(plants).join(', ')}.`);
  process.exit(2);
}
let caught = 0;
for (const name of names) {
  const { verdict, detail } = judge(name);
  if (verdict === 'caught') caught++;
  console.log(`${verdict} ${name}: ${detail}`);
}
console.log(`${caught} caught, ${names.length - caught} not caught`);
process.exitCode = caught === names.length ? 0 : 1;

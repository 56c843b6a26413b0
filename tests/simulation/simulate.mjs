import { register } from 'node:module';
import { parseArgs } from 'node:util';
import { plants } from './loading/plants.mjs';

const USAGE = `Usage: npm run simulate -- [--seeds N] [--from S] [--bail] [--plant NAME]
       npm run simulate -- --seed S [--plant NAME]`;

function readOptions() {
  const text = { type: 'string' };
  const { values } = parseArgs({
    options: { seeds: text, from: text, seed: text, plant: text, bail: { type: 'boolean' } },
  });
  const number = (name, fallback) => {
    if (values[name] === undefined) return fallback;
    if (/^[1-9]\d{0,8}$/.test(values[name])) return Number(values[name]);
    throw new Error(`--${name} must be a whole number from 1 to 999999999.`);
  };
  const { plant, bail = false } = values;
  if (plant !== undefined && !Object.hasOwn(plants, plant)) {
    throw new Error(`--plant must be one of: ${Object.keys(plants).join(', ')}.`);
  }
  const seed = number('seed');
  if (seed === undefined) return { from: number('from', 1), seeds: number('seeds', 300), plant, bail };
  if (values.seeds ?? values.from) throw new Error('--seed replays one seed. Leave out --seeds and --from.');
  return { from: seed, seeds: 1, plant, trace: true };
}

let options;
try {
  options = readOptions();
} catch (error) {
  console.error(`${error.message}\n${USAGE}`);
  process.exit(2);
}
register('./loading/hooks.mjs', import.meta.url, { data: { plant: options.plant } });
const { runSeeds } = await import('./batch.ts');
process.exitCode = (await runSeeds(options)) ? 0 : 1;

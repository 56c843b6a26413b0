import { simulate } from './simulation.ts';
import { FAULTS } from './world/faults.ts';
import { STATES } from './checkers/states.ts';

export interface BatchOptions {
  from: number;
  seeds: number;
  /** Stop at the first failure. */
  bail?: boolean;
  trace?: boolean;
  plant?: string;
}

/** Prints each failure, the counts and the verdict. True when every seed passed. */
export async function runSeeds({ from, seeds, bail, trace, plant }: BatchOptions): Promise<boolean> {
  const faults = new Map<string, number>(Object.keys(FAULTS).map((name) => [name, 0]));
  const states = new Map<string, number>(STATES.map((name) => [name, 0]));
  let [passed, failed] = [0, 0];
  for (let seed = from; seed < from + seeds && !(bail && failed > 0); seed++) {
    const violation = await simulate(seed, { faults, states, trace: trace ? console.log : undefined });
    if (violation === undefined) {
      passed++;
      continue;
    }
    failed++;
    console.log(`FAILED seed ${seed}: ${violation}`);
    console.log(`  replay: npm run simulate -- --seed ${seed}${plant ? ` --plant ${plant}` : ''}`);
  }
  printCounts('Faults injected', faults);
  printCounts('States reached', states);
  console.log(`${passed} passed, ${failed} failed`);
  return failed === 0;
}

function printCounts(heading: string, counts: Map<string, number>): void {
  console.log(heading);
  for (const name of [...counts.keys()].sort())
    console.log(`${String(counts.get(name)).padStart(10)}  ${name}`);
}

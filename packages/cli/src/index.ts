import { QueueError } from '@work-queue/ledger';
import { Command } from 'commander';
import { registerCompile } from './commands/compile.ts';
import { registerInit } from './commands/init.ts';
import { registerLocal } from './commands/local.ts';

/** `installation` is the folder that holds `actions/`, `bin/` and `dist/`. */
export async function main(installation: string): Promise<void> {
  const program = new Command('work-queue').description('A durable, fair job queue for GitHub Actions');
  registerInit(program, installation);
  registerCompile(program, installation);
  registerLocal(program, installation);
  try {
    await program.parseAsync();
  } catch (error) {
    if (!(error instanceof QueueError)) throw error;
    console.error(error.message);
    process.exitCode = 1;
  }
}

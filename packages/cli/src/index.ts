import { Command } from 'commander';

/** `installation` is the folder that holds `actions/`, `bin/` and `dist/`. */
export async function main(installation: string): Promise<void> {
  const program = new Command('work-queue').description(
    `A durable, fair job queue for GitHub Actions (${installation})`,
  );
  await program.parseAsync();
}

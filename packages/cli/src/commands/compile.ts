import type { Command } from 'commander';

export const ACTIONS_FLAG = [
  '--actions <OWNER/REPO@REF>',
  'use the actions of that repository, or "vendored" for a copy in this one (default: as the workflows do now)',
] as const;

export function registerCompile(program: Command, installation: string): void {
  program
    .command('compile')
    .description('compile Markdown workflows in .github/workflows to lock files')
    .argument('[name...]', 'the workflows to compile (default: all that use the queue)')
    .option('--check', 'write nothing, and fail if a generated file is stale')
    .option(...ACTIONS_FLAG)
    .action(async (names: string[], options: { check?: boolean; actions?: string }) => {
      const { compileRepository, describeReport, parseActionSource } = await import('@work-queue/workflows');
      const { parseDeclaration: checkOutputs } = await import('@work-queue/effects/declaration');
      const actions = options.actions === undefined ? undefined : parseActionSource(options.actions);
      const place = { cwd: process.cwd(), installation };
      console.log(
        describeReport(compileRepository(place, { names, actions, check: options.check, checkOutputs })),
      );
    });
}

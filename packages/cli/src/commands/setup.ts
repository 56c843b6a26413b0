import { type Command, Option } from 'commander';
import { handledBy, withExamples } from '../define.ts';

const ACTIONS = [
  '--actions <OWNER/REPO@REF>',
  'use the actions of that repository, or "vendored" for a copy in this one (default: as the workflows do now)',
] as const;

export function registerSetup(program: Command, installation: string): void {
  const init = program
    .command('init')
    .description('add settings, a producer, a worker and the actions to this repository; overwrites nothing')
    .option(...ACTIONS)
    .addOption(
      new Option('--update-actions', 'only replace the copy of the actions with this version').conflicts(
        'actions',
      ),
    );
  withExamples(init, 'init', 'init --actions OWNER/REPO@REF');
  handledBy(init, () =>
    import('../handlers/setup.ts').then(({ init }) => ({ run: init.bind(null, installation) })),
  );

  const compile = program
    .command('compile')
    .description('compile Markdown workflows in .github/workflows to lock files')
    .argument('[name...]', 'the workflows to compile (default: all that use the queue)')
    .option('--check', 'write nothing, and fail if a generated file is stale')
    .option(...ACTIONS);
  withExamples(compile, 'compile', 'compile queue-worker --check');
  handledBy(compile, () =>
    import('../handlers/setup.ts').then(({ compile }) => ({ run: compile.bind(null, installation) })),
  );
}

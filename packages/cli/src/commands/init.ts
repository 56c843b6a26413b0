import { join, relative } from 'node:path';
import { Option, type Command } from 'commander';
import { ACTIONS_FLAG } from './compile.ts';

export function registerInit(program: Command, installation: string): void {
  program
    .command('init')
    .description('add settings, a producer, a worker and the actions to this repository; overwrites nothing')
    .option(...ACTIONS_FLAG)
    .addOption(
      new Option('--update-actions', 'only replace the copy of the actions with this version').conflicts(
        'actions',
      ),
    )
    .action(async (options: { actions?: string; updateActions?: boolean }) => {
      const workflows = await import('@work-queue/workflows');
      const place = { cwd: process.cwd(), installation };
      if (options.updateActions) {
        console.log(workflows.describeReport(workflows.updateActions(place)));
        return;
      }
      const actions =
        options.actions === undefined ? undefined : workflows.parseActionSource(options.actions);
      const report = workflows.initRepository(place, actions);
      console.log(`${workflows.describeReport(report)}

Next, publish these files to the default branch and run the producer:
  git add ${relative(place.cwd, join(report.root, '.github')) || '.'}
  git commit -m "Add a work queue"
  git push
  gh workflow run ${workflows.STARTER_PRODUCER}.yml
  work-queue state`);
    });
}

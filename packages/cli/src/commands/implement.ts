import { type Command, Option } from 'commander';
import { handledBy, withExamples } from '../define.ts';

export function registerImplement(program: Command): void {
  const implement = program
    .command('implement')
    .summary('hand each issue that is labelled ready to a fresh worker, on GitHub or GitLab')
    .description(
      "Reclaim crashed work, then hand each of this clone's ready or changes-requested issues to a fresh worker. " +
        'Labels hold all state, and .tituskirch-skills.json holds the settings. It uses no ledger.',
    )
    .addOption(
      new Option(
        '--worker <command>',
        'run this shell command for each issue, in place of the work-implement skill',
      ).conflicts(['agent', 'skill']),
    )
    .addOption(
      new Option('--agent <name>', 'the CLI that runs the skill (default: the first on the PATH)').choices([
        'claude',
        'codex',
        'copilot',
      ]),
    )
    .option('--skill <path>', 'the folder of the work-implement skill, if it is not in a usual place')
    .addOption(
      new Option('--dry-run', 'show the order and what would be reclaimed; change nothing').conflicts('loop'),
    )
    .option('--loop', 'drain again until nothing is left to work or in review')
    .option('--all-issues', 'confirm that, with the ready label off, every open issue may be worked')
    .option(
      '--distinct-runners',
      "no other clone uses this account, so reclaim this account's leases at once",
    )
    .option('--lease-limit <duration>', 'reclaim a claimed issue with nothing pushed after this long', '6h')
    .option('--stale-after <duration>', 'take over a lock that has not been stamped for this long', '6h');
  withExamples(
    implement,
    'implement --dry-run',
    'implement --agent claude --loop',
    'implement --worker ./scripts/fix-issue.sh --json',
  );
  handledBy(implement, () => import('../handlers/implement.ts'));
}

import type { Command } from 'commander';
import { commaSeparated, handledBy, withExamples } from '../define.ts';

export function registerIssues(program: Command): void {
  const sync = program
    .command('sync-issues')
    .summary('repair the Issues of the Work that one request ended')
    .description(
      'Rewrite the status of the Issues that the queue created for the Work which --request-id ended. ' +
        'It creates, links, closes and reopens nothing, and leaves the ledger as it is. Needs a maintainer.',
    );
  withExamples(sync, 'sync-issues --request-id cancel-1');
  handledBy(sync, () => import('../handlers/sync-issues.ts'));

  const grant = program
    .command('projector-grant')
    .summary('print the grants for an existing Issue, or for closing Issues')
    .description(
      'Print, as JSON, the projector grants that the workflows need to mirror Work in existing Issues or to close ' +
        "Issues, and each Issue's identity for backing_issue. It changes nothing.",
    )
    .option('--issue <issue>', 'a number, OWNER/REPO#NUMBER or an address (repeatable)', commaSeparated)
    .option('--close-on-result', 'close the Issue when its Work is done')
    .option('--workflow <file>', 'only these workflows (default: all that mirror)', commaSeparated)
    .option('--pool <name>', 'only these pools (default: all)', commaSeparated)
    .option(
      '--principal <login>',
      "who writes the Issues, such as an App's my-app[bot] (default: github-actions[bot])",
    )
    .option('--policy', 'print the installed Policy with the grants added, for policy --file');
  withExamples(
    grant,
    'projector-grant --issue 7',
    'projector-grant --issue OWNER/REPO#7 --close-on-result --policy',
  );
  handledBy(grant, () => import('../handlers/projector-grant.ts'));
}

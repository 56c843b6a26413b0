import type { Command } from 'commander';
import { handledBy, withExamples } from '../define.ts';

export function registerTui(program: Command): void {
  const tui = program
    .command('tui')
    .alias('interactive')
    .summary('browse the queue with the keyboard, and cancel or reprioritize after a review')
    .description(
      'Browse the queue with the keyboard; "?" lists the keys. An administrator can cancel Work or change its priority, ' +
        'after a review. It needs a terminal of 45 columns and 16 rows, and takes neither --json nor --request-id.',
    );
  withExamples(tui, 'tui', '--repo OWNER/REPO tui');
  handledBy(tui, () => import('../tui/command.ts'));
}

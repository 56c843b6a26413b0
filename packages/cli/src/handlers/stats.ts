import { queueStats } from '@work-queue/ledger';
import type { Invocation } from '../invocation.ts';
import { snapshotLine, statsLines } from '../output/stats-text.ts';
import { sections } from '../output/table.ts';

export async function run(invocation: Invocation): Promise<void> {
  const { view, now, snapshot } = await invocation.read();
  const stats = queueStats(view.state, now);
  invocation.report({
    json: { snapshot, ...stats },
    text: () => sections([snapshotLine(snapshot, now)], statsLines(stats, now)),
  });
}

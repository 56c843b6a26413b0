import { type Box, boxesIn, withTicks } from '@work-queue/effects/text/checklist';
import { GitHubError } from '@work-queue/github';
import { detailOf, digestOf, QueueError } from '@work-queue/ledger';
import type { BacklogStore, Settled } from '../batch/store.ts';
import { backlogIssue, type IssuePorts, Thread } from './thread.ts';

const RETRY_DELAYS_MS = [0, 1000, 2000, 4000];

/**
 * A text that appears once is known by that alone, so it can move. One that is repeated is known by its place.
 * Either name finds its box, since a twin may come or go while the item is being worked on.
 */
function nameBoxes(body: string): { named: { id: string; box: Box }[]; byId: Map<string, Box> } {
  const boxes = boxesIn(body);
  const seen = new Map<string, number>();
  const countOf = (key: string): number => seen.set(key, (seen.get(key) ?? 0) + 1).get(key) ?? 0;
  const byId = new Map<string, Box>();
  const names = boxes.map((box) => {
    const byText = digestOf([box.text], 12);
    const place = digestOf([box.text, box.context], 12);
    const byPlace = digestOf([place, countOf(place)], 12);
    if (countOf(byText) === 1) byId.set(byText, box);
    byId.set(byPlace, box);
    return { box, byText, byPlace };
  });
  const named = names.map(({ box, byText, byPlace }) => ({
    box,
    id: seen.get(byText) === 1 ? byText : byPlace,
  }));
  return { named, byId };
}

export function checklistStore(ports: IssuePorts, number: number): BacklogStore {
  const { github, clock } = ports;
  const { repository } = github;
  const readThread = Thread.reader(ports);

  /** GitHub has no conditional write for a body, so each write follows a read at once, and another read checks it. */
  async function tick(ids: readonly string[]): Promise<Map<string, Box>> {
    for (let writes = 0; ; writes++) {
      const { body } = await backlogIssue(github, number);
      const { byId } = nameBoxes(body);
      const open = ids.flatMap((id) => byId.get(id) ?? []).filter(({ isTicked }) => !isTicked);
      if (open.length === 0) return byId;
      const delayMs = RETRY_DELAYS_MS[writes];
      if (delayMs === undefined) {
        throw new QueueError(
          'backlog_conflict',
          `The ticks in ${repository}#${number} did not last, after ${writes} writes. Something else keeps ` +
            'replacing its body, or GitHub is failing. Settle the batch again.',
        );
      }
      await github
        .updateIssue(repository, number, { body: withTicks(body, open) })
        .catch((error: unknown) => {
          if (!(error instanceof GitHubError && error.kind === 'unknown')) throw error;
        });
      await clock.sleep(delayMs);
    }
  }

  return {
    writeIntervalMs: 0,

    async open() {
      const issue = await backlogIssue(github, number);
      const open = nameBoxes(issue.body).named.filter(({ box }) => !box.isTicked);
      let thread: Thread | undefined;
      return open.map(({ id, box: { text, context } }) => ({
        item: { id, text, context },
        history: async () => ({ failures: (thread ??= await readThread(issue)).failuresOf(id) }),
      }));
    },

    async record(batch, results) {
      const byId = await tick(results.filter(({ status }) => status === 'done').map(({ id }) => id));
      const settled: Settled[] = [];
      let thread: Thread | undefined;
      for (const { id, note } of results) {
        const box = byId.get(id);
        if (!box || box.isTicked) {
          settled.push({ id, note, state: box ? 'done' : 'gone' });
          continue;
        }
        thread ??= await readThread({ repository, number });
        settled.push({ id, note, state: await thread.fail(id, batch, detailOf(box.text), note) });
      }
      return settled;
    },
  };
}

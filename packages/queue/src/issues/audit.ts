import type { Issue } from '@work-queue/github';
import {
  CLOCK_MARGIN_MS,
  type Draft,
  HOUR_MS,
  type QueueError,
  type QueueState,
  UNCONFIRMED_UPDATE_MS,
} from '@work-queue/ledger';
import { type MirroredWork, mirroredWork, shownAs } from '@work-queue/ledger/issues/plan';
import type { IssueSettings, Mirror } from '@work-queue/schemas';
import { tolerating } from '../steps.ts';
import type { Pace } from './pace.ts';
import { statusesIn } from './texts.ts';

/** Two turns of the default schedule, within which a label that someone changed is noticed. */
const LOOK_BACK_MS = 2 * HOUR_MS;
const MAX_LISTED = 2000;
/** Fewer confirmations than this wait for a push that is made anyway. */
const CONFIRMATIONS_WORTH_A_PUSH = 100;

/** Whether an Issue has the status that the ledger has for it. */
export interface Check {
  work: string;
  shown: NonNullable<Mirror['shown']>;
  matches: boolean;
}

/**
 * An update is recorded before it is made, and its writer may have died since. One listing of what changed lately
 * finds those, and Issues that were relabelled. `isMine` leaves out what this process is about to write.
 */
export async function audit(
  pace: Pace,
  state: QueueState,
  settings: IssueSettings,
  now: number,
  isMine: (work: MirroredWork) => boolean,
  problems: QueueError[],
): Promise<Check[]> {
  const shown = mirroredWork(state).flatMap((work) => {
    const { link, shown, lost } = work.mirror;
    return link && shown && !lost && !isMine(work) ? { work, link, shown } : [];
  });
  const checks: Check[] = [];
  for (const repository of new Set(shown.map(({ link }) => link.repository))) {
    const here = shown.filter(({ link }) => link.repository === repository);
    const unconfirmed = here.filter((one) => !one.shown.confirmed);
    // The token may not reach another repository, so one is read only for a reason.
    if (unconfirmed.length === 0 && here.every(({ work }) => work.task.backing_issue)) continue;
    const sinceMs = Math.min(now - LOOK_BACK_MS, ...unconfirmed.map((one) => one.shown.at - CLOCK_MARGIN_MS));
    const listed = await tolerating(problems, changedSince(pace, repository, sinceMs));
    if (!listed) continue;
    for (const { work, link, shown } of here) {
      const issue = listed.get(link.resource_id);
      const matches = issue !== undefined && statusesIn(issue.labels, settings).join() === shown.status;
      const isNews = issue ? !matches || !shown.confirmed : !shown.confirmed && listed.size < MAX_LISTED;
      if (isNews) checks.push({ work: work.id, shown, matches });
    }
  }
  return checks;
}

async function changedSince(pace: Pace, repository: string, sinceMs: number): Promise<Map<number, Issue>> {
  const listed = new Map<number, Issue>();
  for await (const issue of pace.list((github) => github.listIssues(repository, { state: 'all', sinceMs }))) {
    if (listed.set(issue.id, issue).size >= MAX_LISTED) break;
  }
  return listed;
}

export function recordChecks(draft: Draft, checks: readonly Check[]): void {
  const current = checks.filter(
    ({ work, shown }) => draft.state.work.get(work)?.mirror?.shown?.nonce === shown.nonce,
  );
  const isDue =
    current.length >= CONFIRMATIONS_WORTH_A_PUSH ||
    current.some(({ shown }) => shown.at < draft.now - UNCONFIRMED_UPDATE_MS);
  for (const { work, shown, matches } of current) {
    if (!matches) draft.emit({ op: 'IssueHandBack', work, reason: 'issue_differs' });
    else if (isDue) draft.emit({ op: 'IssueReport', work, shown: shownAs(shown) });
    else draft.emitIfPublishing({ op: 'IssueReport', work, shown: shownAs(shown) });
  }
}

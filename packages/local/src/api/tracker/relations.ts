import { trackerOf, type IssueRecord } from '../../world/tracker.ts';
import { apiUrl, type World } from '../../world/world.ts';
import type { Shape } from '../shapes.ts';

export function parentOf(world: World, child: IssueRecord): IssueRecord | undefined {
  return trackerOf(world).issues.find(({ subIssueIds }) => subIssueIds.includes(child.id));
}

export function blockersOf(world: World, { blockedByIds }: IssueRecord): IssueRecord[] {
  return blockedByIds ? trackerOf(world).issues.filter(({ id }) => blockedByIds.includes(id)) : [];
}

export function relationFields(world: World, issue: IssueRecord): Shape {
  if (issue.pull) return {};
  const { issues } = trackerOf(world);
  const parent = parentOf(world, issue);
  const blockers = blockersOf(world, issue);
  const blocked = issues.filter(({ blockedByIds }) => blockedByIds?.includes(issue.id));
  const open = (some: IssueRecord[]): number => some.filter(({ state }) => state === 'open').length;
  return {
    ...(parent && { parent_issue_url: apiUrl(world, `/issues/${parent.number}`) }),
    issue_dependencies_summary: {
      blocked_by: open(blockers),
      blocking: open(blocked),
      total_blocked_by: blockers.length,
      total_blocking: blocked.length,
    },
  };
}

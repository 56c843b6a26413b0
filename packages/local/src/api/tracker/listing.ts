import { optionalChoice } from '../fields.ts';
import { validationFailed } from '../route.ts';
import type { IssueRecord } from '../../world/tracker.ts';

export function updatedSince<T extends { updatedAt: number }>(query: URLSearchParams, items: T[]): T[] {
  const since = query.has('since') ? Date.parse(query.get('since') ?? '') : 0;
  if (Number.isNaN(since)) throw validationFailed({ resource: 'Issue', code: 'invalid', field: 'since' });
  return items.filter(({ updatedAt }) => updatedAt >= since);
}

/** Applies `state`, `sort` and `direction`. By default the open ones, newest first. */
export function inStateAndOrder<T extends IssueRecord>(query: URLSearchParams, issues: T[]): T[] {
  const fields = Object.fromEntries(query);
  const state = optionalChoice(fields, 'state', ['open', 'closed', 'all']) ?? 'open';
  const sort = optionalChoice(fields, 'sort', ['created', 'updated', 'comments']) ?? 'created';
  const rank = (issue: T): number =>
    ({ created: issue.createdAt, updated: issue.updatedAt, comments: issue.comments.length })[sort];
  const ascending = issues
    .filter((issue) => state === 'all' || issue.state === state)
    .sort((one, other) => rank(one) - rank(other));
  return optionalChoice(fields, 'direction', ['asc', 'desc']) === 'asc' ? ascending : ascending.reverse();
}

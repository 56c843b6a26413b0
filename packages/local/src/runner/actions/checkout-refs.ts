import type { GitHubContext } from '../types.ts';

export type CheckoutTarget = { ref: string; commit?: string } | { ref?: undefined; commit: string };

const ALL_BRANCHES = '+refs/heads/*:refs/remotes/origin/*';
const ALL_TAGS = '+refs/tags/*:refs/tags/*';

/** With no `ref`, a job gets the run's own commit, even if the run's ref has moved since. */
export function checkoutTarget(ref: string, github: GitHubContext): CheckoutTarget {
  if (ref === '') return { ref: github.ref, commit: github.sha };
  return /^[0-9a-f]{40}$/i.test(ref) ? { commit: ref } : { ref };
}

/** Where a ref of the remote is kept. */
export function trackingRef(ref: string): string {
  return ref.replace(/^refs\/heads\//, 'refs/remotes/origin/').replace(/^refs\/pull\//, 'refs/remotes/pull/');
}

export function refspecsFor(
  { ref, commit }: CheckoutTarget,
  fetch: { allHistory: boolean; tags: boolean },
): string[] {
  const wide = [
    ...(fetch.allHistory ? [ALL_BRANCHES] : []),
    ...(fetch.allHistory || fetch.tags ? [ALL_TAGS] : []),
  ];
  if (ref === undefined) return [...wide, commit];
  // Git refuses two sources for one destination, so the wide refspecs leave out the ref that is pinned.
  if (commit) return [...wide, ...(wide.length > 0 ? [`^${ref}`] : []), `+${commit}:${trackingRef(ref)}`];
  // A short name may be a branch or a tag, and only a pattern may match nothing.
  const sources = ref.startsWith('refs/') ? [ref] : [`refs/heads/${ref}*`, `refs/tags/${ref}*`];
  return [...wide, ...sources.map((source) => `+${source}:${trackingRef(source)}`)];
}

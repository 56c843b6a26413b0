import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { contractOf } from '@work-queue/effects/checks/contract';
import type * as Workspace from '@work-queue/effects/workspace';
import { QueueError, quote } from '@work-queue/ledger';
import type { ActiveClaim } from '@work-queue/schemas';
import type { Job } from './job.ts';

export const PULL_REQUEST_TOOL = 'create_pull_request';

/** Only a workflow that opens pull requests pays for loading Git. */
export function loadWorkspace(): Promise<typeof Workspace> {
  return import('@work-queue/effects/workspace');
}

export function mayOpenPullRequest({ work }: ActiveClaim): boolean {
  return contractOf(work).some(({ type, max }) => type === PULL_REQUEST_TOOL && max > 0);
}

/**
 * Refuses to finish a Claim over changed files that a later Claim's pull request would take. They are not discarded,
 * because they may be that Claim's own.
 */
export async function checkNothingLeftBehind(job: Job, next: ActiveClaim): Promise<void> {
  const { captureChanges } = await loadWorkspace();
  const { files } = await captureChanges(job.surroundings.workspace).catch((error: unknown) => {
    // With no checkout here, there is nothing for a pull request to take.
    if (error instanceof QueueError && error.code === 'workspace_unreadable') return { files: [] };
    throw error;
  });
  if (files.length === 0) return;
  const some = files.slice(0, 3).map(({ path }) => quote(path));
  throw new QueueError(
    'workspace_not_clean',
    `The workspace has changes, such as ${some.join(', ')}, which would end up in the pull request of ${next.handle}. ` +
      `Stage them with ${PULL_REQUEST_TOOL} for the Claim that they belong to, or undo them. Then finish this Claim.`,
  );
}

/** Gives a function that puts the workspace back for a Claim, and that says why if the Claim can't run in it. */
export async function workspaceKeeper(
  job: Job,
): Promise<(claim: ActiveClaim) => Promise<string | undefined>> {
  if (!job.output('create-pull-request') || job.claims.length < 2) return () => Promise.resolve(undefined);
  const { workspace } = job.surroundings;
  const { checkedOutCommit, discardChanges } = await loadWorkspace();
  // A checkout step with a `path` makes such a folder, and a command may open its pull request from there.
  const inner = readdirSync(workspace)
    .map((name) => join(workspace, name))
    .filter((folder) => existsSync(join(folder, '.git')));
  const bases = new Map<string, string>();
  for (const folder of [workspace, ...inner]) {
    const base = await checkedOutCommit(folder).catch(() => undefined);
    if (base !== undefined) bases.set(folder, base);
  }
  return async (claim) => {
    try {
      for (const [folder, base] of bases) await discardChanges(folder, base);
      return undefined;
    } catch (error) {
      if (!(error instanceof QueueError)) throw error;
      return mayOpenPullRequest(claim)
        ? `The last Claim's changes could not be undone. ${error.message}`
        : undefined;
    }
  };
}

import { existsSync, readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { destinationOf } from '@work-queue/effects/check-outputs';
import { contractOf } from '@work-queue/effects/checks/contract';
import { declaredRepositories } from '@work-queue/effects/checks/scope';
import type * as Workspace from '@work-queue/effects/workspace';
import { hasName, QueueError, quote } from '@work-queue/ledger';
import type { ActiveClaim, JsonObject } from '@work-queue/schemas';
import type { Job } from './job.ts';

export const PULL_REQUEST_TOOL = 'create_pull_request';

/** Only a workflow that opens pull requests pays for loading Git. */
export function loadWorkspace(): Promise<typeof Workspace> {
  return import('@work-queue/effects/workspace');
}

export function mayOpenPullRequest({ work }: ActiveClaim): boolean {
  return contractOf(work).some(({ type, max }) => type === PULL_REQUEST_TOOL && max > 0);
}

/** The workspace, and the checkouts directly in it, such as a checkout step with a `path` makes. */
function foldersOf({ surroundings: { workspace } }: Job): string[] {
  const inner = readdirSync(workspace).map((name) => join(workspace, name));
  return [workspace, ...inner.filter((folder) => existsSync(join(folder, '.git')))];
}

function unlessNoCheckout<T>(reading: Promise<T>, fallback: T): Promise<T> {
  return reading.catch((error: unknown) => {
    if (error instanceof QueueError && error.code === 'workspace_unreadable') return fallback;
    throw error;
  });
}

/** The folder with the changes for `repository`. A workspace whose remotes tell nothing is taken on trust. */
async function checkoutOf(job: Job, repository: string): Promise<string | undefined> {
  const { remoteRepositories } = await loadWorkspace();
  let unidentified: string | undefined;
  for (const folder of foldersOf(job)) {
    const remotes = await unlessNoCheckout(remoteRepositories(folder, job.snapshot.server_url), []);
    if (hasName(remotes, repository)) return folder;
    if (remotes.length === 0 && folder === job.surroundings.workspace) unidentified = folder;
  }
  return unidentified;
}

/** Changes to another repository would pass every check, and fail the Work only when they are delivered. */
export async function checkoutForPullRequest(
  job: Job,
  claim: ActiveClaim | undefined,
  args: JsonObject,
): Promise<string> {
  const { home, declared, surroundings } = job;
  const output = job.output('create-pull-request');
  const repository =
    output && destinationOf({ ...home, declared, ...(claim && { payload: claim.work }) }, output, args);
  const folder = repository === undefined ? surroundings.workspace : await checkoutOf(job, repository);
  if (folder !== undefined) return folder;
  throw new QueueError(
    'workspace_lacks_repository',
    `The pull request is for ${repository}, but neither ${surroundings.workspace} nor a folder directly in it is a ` +
      `checkout of that. Add a checkout step with \`repository: ${repository}\` and a \`path\`, and change the files there.`,
  );
}

/** In every checkout from which a pull request can come, relative to the workspace. */
async function changedPaths(job: Job): Promise<string[]> {
  const { home, declared, surroundings } = job;
  const { captureChanges } = await loadWorkspace();
  const output = job.output('create-pull-request');
  const paths: string[] = [];
  for (const repository of output ? declaredRepositories(output, { ...home, declared }) : []) {
    const folder = await checkoutOf(job, repository);
    if (folder === undefined) continue;
    const { files } = await unlessNoCheckout(captureChanges(folder), { base_commit: '', files: [] });
    paths.push(...files.map(({ path }) => join(relative(surroundings.workspace, folder), path)));
  }
  return [...new Set(paths)];
}

/**
 * Refuses to finish a Claim over changed files that a later Claim's pull request would take. They are not discarded,
 * because they may be that Claim's own.
 */
export async function checkNothingLeftBehind(job: Job, next: ActiveClaim): Promise<void> {
  const some = (await changedPaths(job)).slice(0, 3).map((path) => quote(path));
  if (some.length === 0) return;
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
  const { checkedOutCommit, discardChanges } = await loadWorkspace();
  const bases = new Map<string, string>();
  for (const folder of foldersOf(job)) {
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

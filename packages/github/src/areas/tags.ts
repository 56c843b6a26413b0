import { QueueError, quote } from '@work-queue/ledger';
import { failedFor, GitHubError } from '../http/github-error.ts';
import type { GitDataCalls } from './git-data.ts';

export interface TagCalls {
  /**
   * Makes sure that the tag `name` points at `sha`; `exists` means that it was read and does. A tag that points
   * elsewhere is `launch_tag_conflict`. A denial has the reason `workflows_permission`, and may pass at a newer tip.
   */
  createTag(name: string, sha: string): Promise<'created' | 'exists'>;
}

/** GitHub's 403 is the same whichever of the two permissions is missing. */
function explainDenial(name: string, { diagnostics }: GitHubError): GitHubError {
  return new GitHubError(`create the tag ${quote(name)}`, {
    kind: 'refused',
    reason: 'workflows_permission',
    explanation:
      'the token needs "contents: write" and, unless the commit\'s workflow files match the tip of a branch, the "workflows" permission, which a job\'s own token can\'t have. Use the current tip, or the token of a GitHub App that has both.',
    diagnostics,
  });
}

export function tagCalls(git: GitDataCalls, repository: string): TagCalls {
  async function isInPlace(name: string, sha: string): Promise<boolean> {
    const target = await git.getRef(repository, `refs/tags/${name}`);
    if (target === undefined || target === sha) return target === sha;
    throw new QueueError(
      'launch_tag_conflict',
      `The tag ${quote(name)} points at ${quote(target)} instead of ${quote(sha)}. Find out who moved it, then delete it so that it can be made again.`,
    );
  }

  return {
    async createTag(name, sha) {
      // Reading first also accepts a tag that this token could no longer create.
      if (await isInPlace(name, sha)) return 'exists';
      try {
        await git.createRef(repository, `refs/tags/${name}`, sha);
        return 'created';
      } catch (error) {
        if (failedFor(error, 'permission_denied', 'forbidden')) throw explainDenial(name, error);
        const mayExist =
          error instanceof GitHubError && (error.kind === 'unknown' || error.reason === 'already_exists');
        if (mayExist && (await isInPlace(name, sha))) return 'exists';
        throw error;
      }
    },
  };
}

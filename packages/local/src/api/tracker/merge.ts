import { gitLine, writeCommit } from '../../git/objects.ts';
import { unlessRefused } from '../../git/process.ts';
import { emitPush } from '../../world/events.ts';
import { markMerged, trackerOf, type PullRequestRecord } from '../../world/tracker.ts';
import { signatureOf } from '../git-shapes.ts';
import { ApiError } from '../route.ts';
import { announce, setState, type Act } from './changes.ts';

const CLOSING_KEYWORD = /\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d+)\b/gi;

type PullAct = Act & { issue: PullRequestRecord };

async function closeMentionedIssues(act: PullAct): Promise<void> {
  const numbers = [...(act.issue.body ?? '').matchAll(CLOSING_KEYWORD)].map(([, number]) => Number(number));
  for (const issue of trackerOf(act.world).issues) {
    if (!issue.pull && numbers.includes(issue.number)) await setState({ ...act, issue }, 'closed');
  }
}

/** Gives the new tip of the base branch. */
export async function mergePullRequest(act: PullAct, method: 'merge' | 'squash'): Promise<string> {
  const { world, credential, issue } = act;
  const { repository } = world;
  const { head, base, draft } = issue.pull;
  if (draft) throw new ApiError(405, 'Pull Request is still a draft');
  const tree = await unlessRefused(gitLine(repository, ['merge-tree', '--write-tree', base.sha, head.sha]));
  if (issue.state === 'closed' || !tree) throw new ApiError(405, 'Pull Request is not mergeable');

  const author = signatureOf(world, credential);
  const parents = method === 'merge' ? [base.sha, head.sha] : [base.sha];
  const message = `${issue.title} (#${issue.number})`;
  const after = await writeCommit(repository, { tree, parents, message, author, committer: author });
  const change = { ref: `refs/heads/${base.ref}`, before: base.sha, after };
  if (!(await repository.changeRef(change))) {
    throw new ApiError(405, 'Base branch was modified. Review and try the merge again.');
  }
  markMerged(world, issue, credential.login, after);
  await emitPush(world, credential, change);
  await announce(act, 'closed');
  if (base.ref === world.state.repository.defaultBranch) await closeMentionedIssues(act);
  return after;
}

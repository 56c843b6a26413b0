import { changedFiles, mergeBase, readCommits } from '../../git/objects.ts';
import { allows } from '../../world/credentials.ts';
import { isNeighbour } from '../../world/neighbours.ts';
import { isPullRequest, openPullRequest, trackerOf, type PullRequestRecord } from '../../world/tracker.ts';
import type { World } from '../../world/world.ts';
import { optionalChoice } from '../fields.ts';
import { fileChangeShape } from '../git-shapes.ts';
import { paged } from '../paging.ts';
import {
  ApiError,
  found,
  ok,
  requiredString,
  route,
  unsupported,
  validationFailed,
  type ApiRequest,
} from '../route.ts';
import { userShape, type Shape } from '../shapes.ts';
import { checkMayManage } from '../tracker/access.ts';
import { announce, edit } from '../tracker/changes.ts';
import { inStateAndOrder } from '../tracker/listing.ts';
import { mergePullRequest } from '../tracker/merge.ts';
import { pullShape } from '../tracker/shapes.ts';
import { issueBodyIn, titleIn } from '../tracker/texts.ts';

const MAX_LISTED_FILES = 3000;

/** The repository's pull requests, with the open ones brought up to their branches' tips. */
async function currentPulls(world: World): Promise<PullRequestRecord[]> {
  const refs = isNeighbour(world) ? undefined : await world.repository.refs();
  const requests = trackerOf(world).issues.filter(isPullRequest);
  for (const { pull } of requests.filter(({ state }) => state === 'open')) {
    for (const side of [pull.head, pull.base]) side.sha = refs?.get(`refs/heads/${side.ref}`) ?? side.sha;
  }
  return requests;
}

async function addressedPull(
  world: World,
  { params }: ApiRequest<'pull_number'>,
): Promise<PullRequestRecord> {
  return found((await currentPulls(world)).find(({ number }) => number === Number(params.pull_number)));
}

async function fullPullShape(world: World, request: PullRequestRecord): Promise<Shape> {
  const { base, head, merge } = request.pull;
  const hasGit = !isNeighbour(world);
  const files = hasGit ? await changedFiles(world.repository, base.sha, head.sha) : [];
  return {
    ...pullShape(world, request),
    merged: merge !== undefined,
    merged_by: merge ? userShape(world, merge.by) : null,
    mergeable: null,
    mergeable_state: 'unknown',
    maintainer_can_modify: false,
    review_comments: 0,
    commits: hasGit ? (await readCommits(world.repository, `${base.sha}..${head.sha}`)).length : 0,
    changed_files: files.length,
    additions: files.reduce((sum, file) => sum + file.additions, 0),
    deletions: files.reduce((sum, file) => sum + file.deletions, 0),
  };
}

function refused(message: string): ApiError {
  return validationFailed({ resource: 'PullRequest', code: 'custom', message });
}

async function branchIn(
  world: World,
  body: ApiRequest['body'],
  field: string,
): Promise<{ ref: string; sha: string }> {
  const ref = requiredString(body, field).replace(`${world.state.repository.owner}:`, '');
  const sha = await world.repository.commitOf(`refs/heads/${ref}`);
  if (!sha) throw validationFailed({ resource: 'PullRequest', code: 'invalid', field });
  return { ref, sha };
}

export const pullRoutes = [
  route('GET /repos/{owner}/{repo}/pulls', 'pull-requests:read', async (world, request) => {
    const { query } = request;
    // GitHub ignores a `head` that doesn't name its owner.
    const [, owner, branch] = /^([^:]+):(.+)$/.exec(query.get('head') ?? '') ?? [];
    const isOurs = owner?.toLowerCase() === world.state.repository.owner.toLowerCase();
    const matching = (await currentPulls(world)).filter(
      ({ pull: { head, base } }) =>
        (branch === undefined || (isOurs && head.ref === branch)) &&
        base.ref === (query.get('base') ?? base.ref),
    );
    return paged(world, request, inStateAndOrder(query, matching), (page) =>
      page.map((each) => pullShape(world, each)),
    );
  }),

  route('POST /repos/{owner}/{repo}/pulls', 'pull-requests:write', async (world, { body, credential }) => {
    const { actionsCanOpenPullRequests, owner } = world.state.repository;
    if (credential.kind === 'job' && !actionsCanOpenPullRequests) {
      throw new ApiError(403, 'GitHub Actions is not permitted to create or approve pull requests.');
    }
    if (!allows(world, credential, 'contents:read')) throw refused('not all refs are readable');
    const texts = { title: titleIn(body), body: issueBodyIn(body) };
    const head = await branchIn(world, body, 'head');
    const base = await branchIn(world, body, 'base');
    const ancestor = await mergeBase(world.repository, base.sha, head.sha);
    if (!ancestor) throw refused(`The ${head.ref} branch has no history in common with ${base.ref}`);
    if (ancestor === head.sha) throw refused(`No commits between ${base.ref} and ${head.ref}`);
    const isDuplicate = trackerOf(world).issues.some(
      ({ state, pull }) => state === 'open' && pull?.head.ref === head.ref && pull.base.ref === base.ref,
    );
    if (isDuplicate) throw refused(`A pull request already exists for ${owner}:${head.ref}.`);
    const issue = openPullRequest(world, credential.login, {
      ...texts,
      head,
      base,
      draft: body.draft === true,
    });
    await announce({ world, credential, issue }, 'opened');
    return { status: 201, body: await fullPullShape(world, issue) };
  }),

  route(
    'GET /repos/{owner}/{repo}/pulls/{pull_number}',
    ['pull-requests:read', 'contents:read'],
    async (world, request) => ok(await fullPullShape(world, await addressedPull(world, request))),
  ),

  route('PATCH /repos/{owner}/{repo}/pulls/{pull_number}', 'pull-requests:write', async (world, request) => {
    const { body, credential } = request;
    const issue = await addressedPull(world, request);
    checkMayManage(world, credential, issue.author);
    if (body.base !== undefined) throw unsupported("changing a pull request's base");
    await edit({ world, credential, issue }, body);
    return ok(await fullPullShape(world, issue));
  }),

  route(
    'GET /repos/{owner}/{repo}/pulls/{pull_number}/files',
    'pull-requests:read',
    async (world, request) => {
      const { base, head } = (await addressedPull(world, request)).pull;
      const files = (await changedFiles(world.repository, base.sha, head.sha)).slice(0, MAX_LISTED_FILES);
      return paged(world, request, files, (page) =>
        page.map((file) => fileChangeShape(world, head.sha, file)),
      );
    },
  ),

  route('PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge', 'contents:write', async (world, request) => {
    const { body, credential } = request;
    const issue = await addressedPull(world, request);
    const method = optionalChoice(body, 'merge_method', ['merge', 'squash', 'rebase']) ?? 'merge';
    if (method === 'rebase') throw unsupported('merging by rebase');
    if (body.sha !== undefined && body.sha !== issue.pull.head.sha) {
      throw new ApiError(409, 'Head branch was modified. Review and try the merge again.');
    }
    const sha = await mergePullRequest({ world, credential, issue }, method);
    return ok({ sha, merged: true, message: 'Pull Request successfully merged' });
  }),
];

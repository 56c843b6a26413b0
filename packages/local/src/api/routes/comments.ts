import type { Level } from '../../world/credentials.ts';
import { trackerOf, type CommentRecord } from '../../world/tracker.ts';
import { nextId, now, type World } from '../../world/world.ts';
import { optionalChoice } from '../fields.ts';
import { paged } from '../paging.ts';
import { NO_CONTENT, notFound, ok, route, type ApiRequest } from '../route.ts';
import type { Shape } from '../shapes.ts';
import {
  addressedIssue,
  checkAccess,
  checkMayManage,
  READS_EITHER,
  WRITES_EITHER,
} from '../tracker/access.ts';
import { tellWorkflows, type Act } from '../tracker/changes.ts';
import { updatedSince } from '../tracker/listing.ts';
import { commentShape, issueShape } from '../tracker/shapes.ts';
import { commentBodyIn } from '../tracker/texts.ts';

type CommentAct = Act & { comment: CommentRecord };

function addressedComment(
  world: World,
  { params, credential }: ApiRequest<'comment_id'>,
  level: Level,
): CommentAct {
  for (const issue of trackerOf(world).issues) {
    const comment = issue.comments.find(({ id }) => id === Number(params.comment_id));
    if (!comment) continue;
    checkAccess(world, credential, issue, level);
    if (level === 'write') checkMayManage(world, credential, comment.author);
    return { world, credential, issue, comment };
  }
  throw notFound();
}

async function announceComment(act: CommentAct, action: string): Promise<Shape> {
  const { world, issue } = act;
  issue.updatedAt = now(world);
  const comment = commentShape(world, issue, act.comment);
  await tellWorkflows(act, 'issue_comment', { action, issue: issueShape(world, issue), comment });
  return comment;
}

export const commentRoutes = [
  route('GET /repos/{owner}/{repo}/issues/comments', READS_EITHER, (world, request) => {
    const fields = Object.fromEntries(request.query);
    const sort = optionalChoice(fields, 'sort', ['created', 'updated']);
    const time = sort === 'updated' ? 'updatedAt' : 'createdAt';
    const all = trackerOf(world).issues.flatMap((issue) =>
      issue.comments.map((comment) => ({ ...comment, issue })),
    );
    const comments = updatedSince(request.query, all).sort((a, b) => a[time] - b[time] || a.id - b.id);
    if (sort && optionalChoice(fields, 'direction', ['asc', 'desc']) === 'desc') comments.reverse();
    return paged(world, request, comments, (page) =>
      page.map((comment) => commentShape(world, comment.issue, comment)),
    );
  }),

  route('GET /repos/{owner}/{repo}/issues/comments/{comment_id}', READS_EITHER, (world, request) => {
    const { issue, comment } = addressedComment(world, request, 'read');
    return ok(commentShape(world, issue, comment));
  }),

  route('PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}', WRITES_EITHER, async (world, request) => {
    const act = addressedComment(world, request, 'write');
    Object.assign(act.comment, { body: commentBodyIn(request.body), updatedAt: now(world) });
    return ok(await announceComment(act, 'edited'));
  }),

  route(
    'DELETE /repos/{owner}/{repo}/issues/comments/{comment_id}',
    WRITES_EITHER,
    async (world, request) => {
      const act = addressedComment(world, request, 'write');
      act.issue.comments = act.issue.comments.filter((comment) => comment !== act.comment);
      await announceComment(act, 'deleted');
      return NO_CONTENT;
    },
  ),

  route('GET /repos/{owner}/{repo}/issues/{issue_number}/comments', READS_EITHER, (world, request) => {
    const issue = addressedIssue(world, request, 'read');
    return paged(world, request, updatedSince(request.query, issue.comments), (page) =>
      page.map((comment) => commentShape(world, issue, comment)),
    );
  }),

  route(
    'POST /repos/{owner}/{repo}/issues/{issue_number}/comments',
    WRITES_EITHER,
    async (world, request) => {
      const { credential } = request;
      const issue = addressedIssue(world, request, 'write');
      const body = commentBodyIn(request.body);
      const comment = {
        id: nextId(world),
        author: credential.login,
        body,
        createdAt: now(world),
        updatedAt: now(world),
      };
      issue.comments.push(comment);
      return { status: 201, body: await announceComment({ world, credential, issue, comment }, 'created') };
    },
  ),
];

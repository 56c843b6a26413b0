import { findLabel, openIssue, trackerOf, type IssueRecord } from '../../world/tracker.ts';
import type { World } from '../../world/world.ts';
import { optionalStrings } from '../fields.ts';
import { paged } from '../paging.ts';
import { ok, route, unsupported, validationFailed, type ApiRequest } from '../route.ts';
import {
  addressedIssue,
  assignable,
  checkIssuesAreOn,
  checkMayManage,
  isOnlyReader,
  mayAccess,
  READS_EITHER,
  WRITES_EITHER,
} from '../tracker/access.ts';
import { announce, edit, setLabels } from '../tracker/changes.ts';
import { inStateAndOrder, updatedSince } from '../tracker/listing.ts';
import { eventShape, issueShape } from '../tracker/shapes.ts';
import { issueBodyIn, labelsIn, titleIn } from '../tracker/texts.ts';

const UNSUPPORTED_FILTERS = ['milestone', 'assignee', 'type', 'mentioned'];

/** Without push access both are dropped, and the request still succeeds. */
function triageIn(
  world: World,
  { body, credential }: ApiRequest,
): { labels?: string[]; assignees?: string[] } {
  if (isOnlyReader(world, credential)) return {};
  const assignees = optionalStrings(body, 'assignees')?.map((login) => {
    const assignee = assignable(world, login);
    if (assignee) return assignee;
    throw validationFailed({ resource: 'Issue', code: 'invalid', field: 'assignees' });
  });
  return { labels: labelsIn(body), assignees };
}

function matching(world: World, { query, credential }: ApiRequest): IssueRecord[] {
  const filter = UNSUPPORTED_FILTERS.find((name) => query.has(name));
  if (filter) throw unsupported(`listing Issues by ${filter}`);
  const creator = query.get('creator')?.toLowerCase();
  const labels = (query.get('labels') ?? '').split(',').filter(Boolean);
  const wanted = labels.map((name) => findLabel(world, name.trim())?.name ?? name);
  return updatedSince(query, trackerOf(world).issues).filter(
    (issue) =>
      (issue.pull !== undefined || world.state.repository.hasIssues) &&
      mayAccess(world, credential, issue, 'read') &&
      (creator === undefined || issue.author.toLowerCase() === creator) &&
      wanted.every((name) => issue.labels.includes(name)),
  );
}

export const issueRoutes = [
  route('GET /repos/{owner}/{repo}/issues', READS_EITHER, (world, request) =>
    paged(world, request, inStateAndOrder(request.query, matching(world, request)), (page) =>
      page.map((issue) => issueShape(world, issue)),
    ),
  ),

  route('POST /repos/{owner}/{repo}/issues', 'issues:write', async (world, request) => {
    const { body, credential } = request;
    checkIssuesAreOn(world);
    const { labels = [], assignees = [] } = triageIn(world, request);
    const issue = Object.assign(openIssue(world, credential.login, titleIn(body), issueBodyIn(body)), {
      assignees,
    });
    await setLabels({ world, credential, issue }, labels);
    await announce({ world, credential, issue }, 'opened');
    return { status: 201, body: issueShape(world, issue) };
  }),

  route('GET /repos/{owner}/{repo}/issues/{issue_number}', READS_EITHER, (world, request) =>
    ok(issueShape(world, addressedIssue(world, request, 'read'))),
  ),

  route('PATCH /repos/{owner}/{repo}/issues/{issue_number}', WRITES_EITHER, async (world, request) => {
    const { body, credential } = request;
    const issue = addressedIssue(world, request, 'write');
    checkMayManage(world, credential, issue.author);
    const { labels, assignees } = triageIn(world, request);
    await edit({ world, credential, issue }, body);
    if (assignees) issue.assignees = assignees;
    if (labels) await setLabels({ world, credential, issue }, labels);
    return ok(issueShape(world, issue));
  }),

  route('GET /repos/{owner}/{repo}/issues/{issue_number}/events', READS_EITHER, (world, request) =>
    paged(world, request, addressedIssue(world, request, 'read').events, (page) =>
      page.map((event) => eventShape(world, event)),
    ),
  ),
];

import { createRun } from '../../actions/create-run.ts';
import type { WorkflowRecord } from '../../actions/records.ts';
import { syncWorkflows, workflowAt } from '../../actions/workflows.ts';
import { apiUrl, htmlUrl, type World } from '../../world/world.ts';
import { dispatchInputs } from '../dispatch-inputs.ts';
import { paged } from '../paging.ts';
import { ApiError, found, NO_CONTENT, ok, requiredString, route, type Reply } from '../route.ts';
import { workflowShape } from '../run-shapes.ts';
import type { Shape } from '../shapes.ts';

/** By ID, file name or path. */
export function findWorkflow({ state }: World, name: string): WorkflowRecord {
  return found(
    state.workflows.find(({ id, path }) => [String(id), path, path.split('/').at(-1)].includes(name)),
  );
}

async function namedShape(world: World, record: WorkflowRecord, tip: string | undefined): Promise<Shape> {
  const file = tip === undefined ? undefined : await workflowAt(world, tip, record.path);
  return workflowShape(world, record, file?.name ?? record.path);
}

/** A branch or a tag, never a commit's ID. */
async function resolveRef(world: World, name: string): Promise<{ ref: string; sha: string }> {
  const candidates = /^refs\/(heads|tags)\//.test(name)
    ? [name]
    : [`refs/heads/${name}`, `refs/tags/${name}`];
  for (const ref of candidates) {
    const sha = await world.repository.commitOf(ref);
    if (sha) return { ref, sha };
  }
  throw new ApiError(422, `No ref found for: ${name}`);
}

function setState(record: WorkflowRecord, state: WorkflowRecord['state']): Reply {
  if (record.state === 'deleted') throw new ApiError(403, 'Unable to change a workflow that was deleted.');
  record.state = state;
  return NO_CONTENT;
}

const WORKFLOWS = '/repos/{owner}/{repo}/actions/workflows';
const WORKFLOW = `${WORKFLOWS}/{workflow_id}` as const;

export const workflowRoutes = [
  route(`GET ${WORKFLOWS}`, 'actions:read', async (world, request) => {
    const tip = await syncWorkflows(world);
    const records = world.state.workflows.filter(({ state }) => state !== 'deleted');
    const shapes = await Promise.all(records.map((record) => namedShape(world, record, tip)));
    return paged(world, request, shapes, (workflows) => ({ total_count: shapes.length, workflows }));
  }),

  route(`GET ${WORKFLOW}`, 'actions:read', async (world, { params }) => {
    const tip = await syncWorkflows(world);
    return ok(await namedShape(world, findWorkflow(world, params.workflow_id), tip));
  }),

  route(`PUT ${WORKFLOW}/enable`, 'actions:write', (world, { params }) =>
    setState(findWorkflow(world, params.workflow_id), 'active'),
  ),

  route(`PUT ${WORKFLOW}/disable`, 'actions:write', (world, { params }) =>
    setState(findWorkflow(world, params.workflow_id), 'disabled_manually'),
  ),

  route(`POST ${WORKFLOW}/dispatches`, 'actions:write', async (world, { params, body, credential }) => {
    const { path, state } = findWorkflow(world, params.workflow_id);
    const unknown = Object.keys(body).find((key) => !['ref', 'inputs', 'return_run_details'].includes(key));
    if (unknown) throw new ApiError(422, `Invalid request.\n\n"${unknown}" is not a permitted key.`);
    const { ref, sha } = await resolveRef(world, requiredString(body, 'ref'));
    if (state === 'disabled_manually') {
      throw new ApiError(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow");
    }
    const file = state === 'deleted' ? undefined : await workflowAt(world, sha, path);
    if (file && !file.triggers) {
      throw new ApiError(422, `Invalid Argument - failed to parse workflow: ${file.problem ?? path}`);
    }
    const trigger = file?.triggers?.workflow_dispatch;
    if (!file || !trigger) throw new ApiError(422, "Workflow does not have 'workflow_dispatch' trigger");

    const inputs = dispatchInputs(trigger.inputs, body.inputs);
    const payload = { ref, workflow: path, inputs: Object.keys(inputs).length > 0 ? inputs : null };
    const { id } = createRun(world, file, {
      event: 'workflow_dispatch',
      payload,
      ref,
      sha,
      actor: credential.login,
    });
    if (body.return_run_details !== true) return NO_CONTENT;
    const run = `/actions/runs/${id}`;
    return ok({ workflow_run_id: id, run_url: apiUrl(world, run), html_url: htmlUrl(world, run) });
  }),
];

import {
  admit,
  type AdmittedNode,
  type AsWritten,
  defaultWorkerOf,
  drainingPools,
  externalDependencies,
  type IdentifiedNode,
  identifyNodes,
  idsToLookUp,
  installPolicy,
  operationsOf,
  type Published,
  QueueError,
  type QueueState,
  statusOf,
  syncRoutes,
  type WorkState,
} from '@work-queue/ledger';
import type { Bounds, Route, SubmitRequest, Transaction } from '@work-queue/schemas';
import type { LedgerView } from '@work-queue/store';
import { vetNode } from './admission.ts';
import { launch, type LaunchReport } from './launch.ts';
import { homeOf, type Ports } from './ports.ts';
import { Routes } from './routes.ts';
import { Survey } from './survey.ts';

export interface Submission {
  /** All are admitted in one push, or none is. */
  graphs: readonly SubmitRequest[];
  /** Past the pending limit, admit as many as fit. */
  fill?: boolean;
  /** The workers that the caller may use. An operator may use any that is published. */
  workers?: readonly string[];
  /** Set for Work that an agent staged. */
  bounds?: Bounds;
  requestId?: string;
  /** What must be the same when `requestId` is repeated, if not `graphs`: a duration gives a new time each time. */
  fingerprint?: object;
  asWritten?: AsWritten;
  /** The same for a re-run of a job as for its first attempt. By default every call is an occasion of its own. */
  occasion?: string;
}

export interface SubmittedWork extends AdmittedNode {
  state: WorkState;
}

export interface SubmitResult {
  request_id: string;
  work: SubmittedWork[];
  /** How many nodes `fill` left out. */
  remaining: number;
  launches: LaunchReport[];
  /** Reads that failed. The submission went on without them. */
  warnings: QueueError[];
  /** Failures that came after the Work was admitted. */
  problems: QueueError[];
}

interface Intake {
  published: Published | undefined;
  graphs: IdentifiedNode[][];
  /** The workers that have to be installed. */
  wanted: string[];
}

/** Admits Work, creating the queue if there is none. In draining pools it also fills the free slots. */
export async function submit(ports: Ports, submission: Submission): Promise<SubmitResult> {
  const { graphs, fill = false, workers, bounds, requestId } = submission;
  const occasion = submission.occasion ?? requestId ?? ports.random.hex(16);
  for (const graph of graphs) checkIfAbsentHasIdentity(graph);
  const survey = new Survey(ports, { depth: 'thorough' });

  const publication = await Routes.during(ports, (routes) => {
    const identify = identifier(submission, occasion);
    return ports.store.publish({
      kind: 'submit',
      id: requestId,
      input: requestId === undefined ? undefined : (submission.fingerprint ?? { graphs, fill }),
      actor: ports.actor,
      async gather(view) {
        const { state } = view;
        const intake = await readIntake(routes, state, submission, identify);
        const nodes = intake.graphs.flat();
        const pools = poolsToDrain(state, intake.published);
        const incoming = nodes.filter(({ id }) => !state.work.has(id)).flatMap(externalDependencies);
        if (pools.length > 0) await survey.gather(view, pools, incoming);
        const archived = await view.work(idsToLookUp(state, nodes));
        const pins = await readPins(
          routes,
          nodes.filter(({ id }) => !state.work.has(id) && !archived.has(id)),
        );
        const issueIds = nodes.flatMap(({ task }) => task.backing_issue?.resource_id ?? []);
        return {
          ...intake,
          archived,
          archivedOwners: await view.archived('issue', issueIds),
          pins,
          principal: pools.length > 0 ? await ports.github.principal() : undefined,
        };
      },
      decide(draft, { published, graphs: identified, wanted, archived, archivedOwners, pins, principal }) {
        const { state } = draft;
        if (published) {
          const candidates = workers ?? [...published.workers.keys()];
          if (!state.policy)
            installPolicy(
              draft,
              published,
              candidates.length === 1 ? identified[0]?.[0]?.task.worker : undefined,
            );
          syncRoutes(draft, published, wanted);
        }
        survey.record(draft);
        const { serverUrl } = ports.github;
        const context = {
          home: homeOf(ports),
          serverUrl,
          state,
          published,
          workers,
          bounds,
          pins,
          archivedOwners,
        };
        const answer = identified.flatMap((nodes, index) =>
          admit(draft, nodes, {
            archived,
            ifAbsent: graphs[index]?.if_absent,
            whenFull: fill ? 'fill' : 'refuse',
            recordDuplicates: requestId !== undefined,
            vet: (node) => vetNode(context, node),
          }),
        );
        if (principal !== undefined) survey.fillFreeSlots(draft, principal);
        return answer;
      },
      prepare: routes.tag,
    });
  });

  const { view, transaction, decision } = publication;
  const answer = decision ?? answerIn(transaction);
  const problems: QueueError[] = [];
  const { launches } = await launch(ports, publication, { bind: true, problems });
  return {
    request_id: publication.requestId,
    work: await withStates(view, answer, ports.clock.now()),
    remaining: graphs.reduce((sum, { nodes }) => sum + nodes.length, 0) - answer.length,
    launches,
    warnings: survey.problems,
    problems,
  };
}

function checkIfAbsentHasIdentity({ if_absent, graph_id, nodes }: SubmitRequest): void {
  if (!if_absent || graph_id !== undefined || nodes.every((node) => node.graph_id !== undefined)) return;
  throw new QueueError(
    'invalid_work',
    'Submitting only if absent needs a fixed identity, and without a graph_id Work is named by its content. ' +
      'Give a graph_id (--graph-id) as well as any node_key.',
  );
}

type Identify = (defaultWorker: string) => IdentifiedNode[][];

/** Hashing thousands of payloads is not repeated after a lost race. */
function identifier({ graphs, asWritten }: Submission, occasion: string): Identify {
  const known = new Map<string, IdentifiedNode[][]>();
  return (worker) => {
    const nodes =
      known.get(worker) ??
      graphs.map((graph) => identifyNodes(graph, { defaultWorker: () => worker, occasion, asWritten }));
    known.set(worker, nodes);
    return nodes;
  };
}

/** Reads the default branch, unless it is where the ledger last saw it. */
async function readIntake(
  routes: Routes,
  state: QueueState,
  submission: Submission,
  identify: Identify,
): Promise<Intake> {
  const { graphs, workers } = submission;
  const names = graphs.flatMap(({ nodes }) => nodes.map(({ worker_profile }) => worker_profile));
  const needsDefault = names.includes(undefined);
  const named = [...new Set(workers ?? names)].filter((name) => name !== undefined);
  const usual = needsDefault && !workers ? [state.policy?.default_worker ?? ''] : [];
  const needed = [...named, ...usual];
  const isCurrent = await (drainingPools(state).length === 0
    ? routes.areCurrent(state, needed)
    : routes.areLaunchable(state, needed));
  const published = isCurrent ? undefined : await routes.read(state);
  const candidates = workers ?? (published ? [...published.workers.keys()] : usual);
  const worker = needsDefault ? defaultWorkerOf(state, candidates) : '';
  return { published, graphs: identify(worker), wanted: needsDefault ? [...named, worker] : named };
}

/** Includes the pools that this submission is about to install. */
function poolsToDrain(state: QueueState, published: Published | undefined): string[] {
  const configured = Object.entries(published?.settings.scheduling.pools ?? {});
  const added = configured.filter(([name, { drain }]) => drain && !state.pools.has(name));
  return [...drainingPools(state), ...added.map(([name]) => name)];
}

async function readPins(routes: Routes, nodes: readonly IdentifiedNode[]): Promise<Map<string, Route>> {
  const pins = new Map<string, Route>();
  for (const { id, task, executionRef } of nodes) {
    if (executionRef !== undefined) pins.set(id, await routes.pin(task.worker, executionRef));
  }
  return pins;
}

/** What a repeated request did. Follow-up Work that its survey admitted is not part of the answer. */
function answerIn(transaction: Transaction | undefined): AdmittedNode[] {
  return operationsOf(transaction, 'Work', 'Duplicate').flatMap((operation) => {
    if (operation.op === 'Duplicate')
      return { work_id: operation.id, node_key: operation.node_key, created: false };
    return operation.task.parent
      ? []
      : { work_id: operation.id, node_key: operation.task.node_key, created: true };
  });
}

async function withStates(
  view: LedgerView,
  answer: readonly AdmittedNode[],
  now: number,
): Promise<SubmittedWork[]> {
  const { state } = view;
  const archived = await view.work(answer.map(({ work_id }) => work_id).filter((id) => !state.work.has(id)));
  return answer.flatMap((node) => {
    const work = state.work.get(node.work_id) ?? archived.get(node.work_id);
    return work ? { ...node, state: statusOf(state, work, now).state } : [];
  });
}

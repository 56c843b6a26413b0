/** Hand-written queue workflows, as a user would write them, and what tests want to know of a queue. */
import { type Ledger, LEDGER_FILE, replay, statusOf } from '@work-queue/ledger';
import { strFromU8, unzipSync } from 'fflate';
import { stringify } from 'yaml';
import { type Harness, type HarnessOptions, type RunView, startHarness } from './harness.ts';
import type { Files } from './project.ts';

export const READ_ONLY = { kind: 'none' };
export const WRITE_ALL = {
  actions: 'write',
  contents: 'write',
  issues: 'write',
  'pull-requests': 'write',
} as const;
const checkout = { uses: 'actions/checkout@v6', with: { 'persist-credentials': false } };
const action = (name: string) => `./.github/work-queue/actions/${name}`;
const outputsOf = (step: string, names: string[]) =>
  Object.fromEntries(names.map((name) => [name, `\${{ steps.${step}.outputs.${name} }}`]));
const LAUNCH_OUTPUTS = ['work_queue_requests', 'launches', 'launched', 'refused', 'uncertain'];

export interface WorkerOptions {
  /** The script of the step that does the work. */
  run?: string;
  env?: object;
  activate?: object;
  safeOutputs?: object;
  finish?: object;
  /** More top-level keys. */
  workflow?: object;
}

export function worker({
  run = 'work-queue each -- true',
  env,
  activate,
  safeOutputs,
  finish,
  workflow,
}: WorkerOptions = {}) {
  return stringify(
    {
      'run-name': 'worker ${{ fromJSON(inputs.work_queue_assignment).dispatch_id }}',
      on: { workflow_dispatch: { inputs: { work_queue_assignment: { type: 'string' } } } },
      ...workflow,
      jobs: {
        agent: {
          'runs-on': 'ubuntu-latest',
          permissions: { actions: 'read', contents: 'read' },
          outputs: outputsOf('queue', ['work_id', 'claim_id', 'payload', 'results', 'claim_count']),
          steps: [
            { ...checkout, with: { ...checkout.with, ref: '${{ github.event.repository.default_branch }}' } },
            { id: 'queue', uses: action('activate'), with: activate },
            { run, env },
          ],
        },
        safe_outputs: {
          needs: 'agent',
          if: 'always()',
          'runs-on': 'ubuntu-latest',
          permissions: WRITE_ALL,
          outputs: outputsOf('queue', ['work_queue_outcome', 'claims', 'resources', ...LAUNCH_OUTPUTS]),
          steps: [
            checkout,
            {
              id: 'queue',
              uses: action('finish'),
              with: { 'safe-outputs': safeOutputs && stringify(safeOutputs), ...finish },
            },
          ],
        },
      },
    },
    { aliasDuplicateObjects: false },
  );
}

/** A workflow of one job, `queue`, that passes its dispatch inputs on to one action. */
function stepWorkflow(name: string, inputs: Record<string, string>, outputs: string[], after: object[] = []) {
  const names = Object.keys(inputs);
  const declared = names.map((input) => [input, { type: 'string', default: inputs[input] }]);
  const passed = names.map((input) => [input, `\${{ inputs['${input}'] }}`]);
  return stringify({
    on: { workflow_dispatch: names.length > 0 ? { inputs: Object.fromEntries(declared) } : null },
    jobs: {
      queue: {
        'runs-on': 'ubuntu-latest',
        permissions: WRITE_ALL,
        outputs: outputsOf('queue', [...outputs, ...LAUNCH_OUTPUTS]),
        steps: [checkout, { id: 'queue', uses: action(name), with: Object.fromEntries(passed) }, ...after],
      },
    },
  });
}

const blank = (...names: string[]) => Object.fromEntries(names.map((name) => [name, '']));

/** `after` are further steps of its job. */
export function producer(after: object[] = []) {
  const sources = blank('nodes', 'payload', 'file', 'items', 'from-issues', 'contract', 'key-field');
  const fields = blank('graph-id', 'node-key', 'priority', 'if-absent', 'fill', 'not-before', 'request-id');
  const outputs = ['work', 'work_ids', 'work_id', 'state', 'created', 'existing', 'remaining', 'complete'];
  return stepWorkflow('submit', { workers: 'worker', ...sources, ...fields }, outputs, after);
}

export interface QueueOptions extends HarnessOptions {
  /** The `work_queue` section of aw.json. */
  settings?: object;
  worker?: WorkerOptions;
  files?: Files;
}

/** A repository with worker.yml, producer.yml, dispatcher.yml, reconcile.yml and maintenance.yml. */
export async function startQueue({ settings = {}, worker: options, files, ...rest }: QueueOptions = {}) {
  const recovery = ['changed', 'released', 'verified', 'delivery_failed', 'delivery_pending', 'expired'];
  const dispatching = { workers: 'worker', ...blank('pool', 'max-dispatches', 'request-id') };
  const github = await startHarness(
    {
      '.github/workflows/aw.json': { work_queue: settings },
      '.github/workflows/worker.yml': worker(options),
      '.github/workflows/producer.yml': producer(),
      '.github/workflows/dispatcher.yml': stepWorkflow('dispatch-next', dispatching, ['reason', 'claims']),
      '.github/workflows/reconcile.yml': stepWorkflow('reconcile', blank('retry-work'), [
        ...recovery,
        'retried',
      ]),
      '.github/workflows/maintenance.yml': stepWorkflow('maintenance', {}, recovery),
      ...files,
    },
    { vendor: true, ...rest },
  );
  return new TestQueue(github);
}

export function tasks(
  amount: number,
  node: (index: number) => object = () => ({}),
  contract: object = READ_ONLY,
) {
  return Array.from({ length: amount }, (_, index) => ({
    graph_id: 'tasks',
    node_key: `task-${index}`,
    payload: { index, effect_contract: contract },
    ...node(index),
  }));
}

export class TestQueue {
  constructor(readonly github: Harness) {}

  /** Runs one of the one-job workflows, waits until idle, and returns that job. */
  async step(workflow: string, inputs: object = {}) {
    const run = await this.github.run(`${workflow}.yml`, inputs);
    return { runId: run.id, ...run.jobs.queue };
  }

  submit(nodes: object[], inputs: object = {}) {
    return this.step('producer', { nodes: JSON.stringify(nodes), ...inputs });
  }

  /** Leaves worker runs queued from now on. */
  holdWorkers(): void {
    this.github.hold((run) => !/^(producer|dispatcher|reconcile|maintenance)\./.test(run.workflow));
  }

  /** Lets one held worker run go, waits until idle, and returns it. */
  async runWorker(id: number): Promise<RunView> {
    await this.github.release(id);
    this.holdWorkers();
    return this.github.runById(id);
  }

  workerRuns(): RunView[] {
    return this.github.runs('worker.yml');
  }

  text(): Promise<string | undefined> {
    return this.github.readFile('work-queue', LEDGER_FILE);
  }

  async state(): Promise<Ledger['state']> {
    return replay((await this.text()) ?? '').state;
  }

  /**
   * Each Work's state by its node key, as `waiting: backoff` where it has a reason. It is as of the last write, so
   * that no backoff runs out while a slow machine gets here.
   */
  async states(): Promise<Record<string, string>> {
    const state = await this.state();
    const entries = [...state.work.values()].map((work) => {
      const status = statusOf(state, work, state.time);
      return [work.task.node_key, [status.state, status.reason].filter(Boolean).join(': ')];
    });
    return Object.fromEntries(entries);
  }

  async work(nodeKey: string) {
    const work = [...(await this.state()).work.values()].find(({ task }) => task.node_key === nodeKey);
    if (!work) throw new Error(`There is no Work ${nodeKey}`);
    return work;
  }

  async heldSlots(): Promise<number> {
    return [...(await this.state()).pools.values()].reduce((sum, { held }) => sum + held, 0);
  }

  /** The text of each file in a run's artifacts, by `artifact/path`. */
  artifactFiles(runId: number): Record<string, string> {
    const { artifacts } = this.github.server.results;
    const files = artifacts
      .list(runId)
      .flatMap(({ id, name }) =>
        Object.entries(unzipSync(artifacts.read(id))).map(([path, bytes]) => [
          `${name}/${path}`,
          strFromU8(bytes),
        ]),
      );
    return Object.fromEntries(files);
  }

  /** Every operation in the ledger's tail, in order. */
  async operations() {
    return [...(await this.state()).requests.values()].flatMap(({ transaction }) => transaction.ops);
  }
}

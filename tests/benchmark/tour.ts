import { writeFileSync } from 'node:fs';
import { DEFAULT_BRANCH, LEDGER_FILE, workIdOf } from '@work-queue/ledger';
import { parse, stringify } from 'yaml';
import { worker } from '../support/queue-workflows.ts';
import { programPath } from './meter.ts';
import { FULL_QUEUE, load, nodesOf, type Shape } from './queues.ts';
import { Site } from './site.ts';

const AGENT = `'${process.execPath}' '${programPath('agent.mjs')}'`;
const FLOOR_BRANCH = 'floor';

export const READ_COMMANDS = [
  'stats',
  'state',
  'inspect',
  'explain',
  'trace',
  'wait',
  'replay',
  'policy',
  'doctor',
  'evidence',
];

/** The `agent` job of a dispatcher, which has the tools that a worker lacks. Nothing that it stages is applied. */
function dispatchingAgent(): string {
  const { agent } = parse(worker({ run: AGENT, activate: { role: 'dispatcher', workers: 'worker' } })).jobs;
  return stringify({ on: 'workflow_dispatch', jobs: { agent } });
}

/** Takes one queue through the product's programs, one at a time, and leaves it as full as it was. */
export class Tour {
  private submitted = 0;

  private constructor(
    readonly site: Site,
    readonly shape: Shape,
  ) {}

  static async start(shape: Shape): Promise<Tour> {
    const site = await Site.start({
      settings: { concurrency: FULL_QUEUE },
      latencyMs: shape.latencyMs,
      worker: { run: `if [ -e "$BENCH_LOG.mcp" ]; then ${AGENT}; else work-queue each -- true; fi` },
      files: { '.github/workflows/agent.yml': dispatchingAgent() },
    });
    await load(site, shape);
    await site.github.world.repository.git(['branch', FLOOR_BRANCH, DEFAULT_BRANCH]);
    site.github.hold(({ workflow }) => workflow === 'worker.yml');
    return new Tour(site, shape);
  }

  private nextNodes() {
    return nodesOf({ payloadBytes: this.shape.payloadBytes }, 1, `extra-${++this.submitted}`);
  }

  private get latestWork(): string {
    return workIdOf(`extra-${this.submitted}`, 'task-0');
  }

  /** One Work in and one out, beside the floor. */
  async round(): Promise<void> {
    const { site } = this;
    const { github, queue, meter } = site;
    const floor = [
      process.execPath,
      programPath('floor.mjs'),
      github.server.cloneUrl,
      FLOOR_BRANCH,
      LEDGER_FILE,
    ];
    const { status, stderr } = await github.exec(floor, { env: meter.env });
    if (status !== 0) throw new Error(stderr);
    await queue.submit(this.nextNodes());
    await site.cli('stats');
    await queue.step('dispatcher', { 'max-dispatches': '1' });
    site.checkRuns();
    await github.release();
    github.hold(({ workflow }) => workflow === 'worker.yml');
    site.checkRuns();
  }

  /** A round whose worker calls the MCP tools, and then everything that a round leaves out. */
  async theRest(): Promise<void> {
    const { site } = this;
    writeFileSync(`${site.meter.log}.mcp`, '');
    await this.round();
    if (this.shape.brief) return;
    await site.cli('retry --all-failed');
    await site.github.run('agent.yml');
    for (const action of ['reconcile', 'maintenance']) await site.queue.step(action);
    site.checkRuns();

    const work = `--work-id ${this.latestWork}`;
    const done = `--work-id ${workIdOf('settled-0', 'task-0')}`;
    const selectors: Record<string, string> = { inspect: work, explain: work, trace: work, wait: done };
    for (const command of READ_COMMANDS) await site.cli(`${command} ${selectors[command] ?? ''}`.trim());

    const reason = '--reason benchmark';
    // It refuses a queue of more than 256.
    if (!this.shape.live) await site.cli(`clear --dry-run ${reason}`);
    await site.cli(`reprioritize ${work} --priority 1 ${reason}`);
    await site.cli(`cancel-work ${work} ${reason}`);
    await site.cli('submit-work --file -', JSON.stringify(this.nextNodes()[0].payload));
    const { assignments } = await site.cli('dispatch-next --max-claims 1');
    await site.cli(`cancel-claim --claim-id ${assignments[0].claims[0].claim_id} ${reason}`);
    await site.cli(`control --pause-grants ${reason}`);
    for (const line of ['deploy --from-config', 'dispatch dispatcher --dry-run', 'reconcile', 'compact'])
      await site.cli(line);
  }
}

import { MINUTE_MS, QueueError } from '@work-queue/ledger';
import type { Ports } from '@work-queue/queue';
import { PUBLISH_DEADLINE_MS } from '@work-queue/store';
import { JOB_LOGIN } from '../github/memory-github.ts';
import { portsOf } from './ports.ts';
import type { World } from './world.ts';

/** What a fault, or a race with another actor, may rightly make an operation answer. */
const EXPECTED_ERRORS =
  /^(git_unavailable|publish_(timeout|uncertain)|github_(server_error|rate_limited|workflows_permission|forbidden)|queue_control_github_transport_failed)$/;

/** A writer's deadline, less the skew of a runner's clock. */
const LEAST_PATIENCE_MS = PUBLISH_DEADLINE_MS - 2 * MINUTE_MS;

/** Neither is set after a crash. */
export interface Ending<T> {
  value?: T;
  error?: QueueError;
}

export interface ProcessOptions {
  /** By default the process is a job, with the job's token. */
  login?: string;
  /** The codes, besides those that faults cause, with which it may be refused. */
  refusals?: readonly string[];
  /** It is a `retry` with `--repeat-effects`. */
  repeatsEffects?: boolean;
}

/** One run of an action or a command. It has its own clock, and can die wherever it waits for the network. */
export class Process {
  readonly login: string;
  readonly skewMs: number;
  private alive = true;

  constructor(
    readonly world: World,
    readonly name: string,
    readonly options: ProcessOptions,
    private readonly onCrash: () => void,
  ) {
    this.login = options.login ?? JOB_LOGIN;
    // A person's machine may be far off. A runner's clock is assumed to be within a few minutes of GitHub's.
    const mostMs = (this.login === JOB_LOGIN ? 2 : 180) * MINUTE_MS;
    this.skewMs = world.faults.strikes('process: clock skew') ? world.dice.between(-mostMs, mostMs) : 0;
  }

  /** Never resolves once the process is dead, so no `catch` or `finally` of the operation runs. */
  sleep(milliseconds: number): Promise<void> {
    return new Promise((resolve) => this.world.timeline.after(milliseconds, () => this.alive && resolve()));
  }

  /** One way of a trip over the network. */
  travel(): Promise<void> {
    const { dice, faults } = this.world;
    if (this.alive && faults.strikes('process: crash')) {
      this.alive = false;
      this.world.log(`${this.name} crashed`);
      this.onCrash();
    }
    return this.sleep(
      faults.strikes('process: stall') ? dice.between(5000, 4 * MINUTE_MS) : dice.between(20, 600),
    );
  }
}

export function spawn<T>(
  world: World,
  name: string,
  options: ProcessOptions,
  operation: (ports: Ports, process: Process) => Promise<T>,
): Promise<Ending<T>> {
  const startedAt = world.now;
  return new Promise((resolve) => {
    const process = new Process(world, name, options, () => resolve({}));
    world.log(`${name} starts${process.skewMs === 0 ? '' : `, with its clock off by ${process.skewMs} ms`}`);
    operation(portsOf(process), process).then(
      (value) => resolve({ value }),
      (error) => {
        const isExpected =
          error instanceof QueueError &&
          (EXPECTED_ERRORS.test(error.code) || options.refusals?.includes(error.code));
        world.log(`${name} failed: ${error.code}: ${error.message}`);
        if (!isExpected) world.threw(error);
        const gaveUpEarly = error.code === 'publish_timeout' && world.now - startedAt < LEAST_PATIENCE_MS;
        world.check(
          !gaveUpEarly,
          'a writer keeps trying',
          `${name} timed out after ${world.now - startedAt} ms`,
        );
        resolve({ error });
      },
    );
  });
}

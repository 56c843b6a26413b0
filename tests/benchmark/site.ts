import { type QueueOptions, startQueue, type TestQueue } from '../support/queue-workflows.ts';
import { Meter } from './meter.ts';

/** A repository on a local GitHub, in which every process is measured and any failure ends the benchmark. */
export class Site {
  private constructor(
    readonly queue: TestQueue,
    readonly meter: Meter,
  ) {}

  static async start(options: QueueOptions = {}): Promise<Site> {
    const meter = new Meter();
    const queue = await startQueue({ ...options, jobEnv: meter.env });
    queue.github.server.traffic.interceptors.push(meter.interceptor);
    return new Site(queue, meter);
  }

  get github() {
    return this.queue.github;
  }

  /** Runs a command, given as words with spaces between them, and returns its JSON. */
  async cli(line: string, input?: string) {
    const outcome = await this.github.cli([...line.split(' '), '--json'], { env: this.meter.env, input });
    if (outcome.status !== 0) throw new Error(`work-queue ${line}: ${outcome.stdout}${outcome.stderr}`);
    return outcome.json();
  }

  checkRuns(): void {
    const [failure] = this.github.failures();
    if (failure) throw new Error(failure);
  }
}

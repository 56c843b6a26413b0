/** A repository of Markdown workflows, compiled in this process, and its operator. */
import { expect } from '@jest/globals';
import { connect, submit } from '@work-queue/queue';
import { compileFolder } from '@work-queue/workflows';
import { stringify } from 'yaml';
import { Operator } from '../cli/operator.ts';
import { type HarnessOptions, startHarness } from '../support/harness.ts';
import { afterTests, type Files } from '../support/project.ts';

/** Markdown by workflow name. */
export type Sources = Record<string, string>;

/** A workflow whose engine is the Bash script `run`. */
export function scripted(tool: true | object, run: string, frontmatter: object = {}): string {
  const keys = { on: 'workflow_dispatch', engine: { id: 'command', run }, tools: { 'work-queue': tool } };
  return `---\n${stringify({ ...keys, ...frontmatter })}---\n`;
}

export const scriptedWorker = (run = 'true', frontmatter: object = {}) =>
  scripted({ worker: true }, run, frontmatter);

/** The workflows folder after `compile`. Maintenance is off, or every push would start it. */
export function compiled(sources: Sources, settings: object = {}): Files {
  const folder = new Map(Object.entries(sources).map(([name, markdown]) => [`${name}.md`, markdown]));
  folder.set('aw.json', JSON.stringify({ work_queue: { maintenance: false, ...settings } }));
  const files = [...folder, ...compileFolder(folder).files];
  return Object.fromEntries(files.map(([name, text]) => [`.github/workflows/${name}`, text ?? null]));
}

export class CompiledQueue extends Operator {
  /** The runs that the queue launched, oldest first. */
  override workerRuns() {
    return this.github.runs().filter(({ inputs }) => inputs.work_queue_assignment);
  }

  /** An administrator's, for operations in this process. */
  ports() {
    const { serverUrl, apiUrl, repository, token } = this.github.server;
    const ports = connect({ serverUrl, apiUrl, repository, token });
    afterTests(() => ports.close());
    return ports;
  }

  /** The CLI's own tests cover the command, so this spares its process. */
  override async add(nodes) {
    const result = await submit(this.ports(), { graphs: [{ nodes }] });
    expect(result.problems).toEqual([]);
    return result;
  }

  async deployment(worker: string) {
    return (await this.state()).deployments.get(worker)!;
  }

  /** The commits that have a launch tag, sorted. */
  async taggedCommits(): Promise<string[]> {
    const tags = await this.github.world.repository.git(['tag', '--list', 'gh-aw/work-queue/*']);
    return tags.toString().match(/[0-9a-f]{40}/g) ?? [];
  }
}

/** Every run but those of workflows named `producer` or `dispatcher` is held. */
export async function startCompiled(
  sources: Sources,
  settings: object = {},
  files: Files = {},
  options: HarnessOptions = {},
) {
  const github = await startHarness(
    { ...compiled(sources, settings), ...files },
    { vendor: true, ...options },
  );
  const queue = new CompiledQueue(github);
  queue.holdWorkers();
  return queue;
}

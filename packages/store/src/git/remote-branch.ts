import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { QueueError, quote } from '@work-queue/ledger';
import { checkRefName } from '../names.ts';
import type { PushOutcome, TreeChange } from '../ports.ts';
import { readBlobs } from './objects.ts';
import { detailOf, pushRefusalIn } from './refusals.ts';
import { type Connection, ScratchRepository } from './scratch-repository.ts';
import { type NewCommit, writeCommit } from './write-commit.ts';

/** GitHub's limit for one file. */
const MAX_BYTES = 100 * 1024 * 1024;
/** A process that keeps reading starts afresh after this many commits, so that its storage doesn't grow for ever. */
const MAX_STORED_COMMITS = 32;
const FETCHED = 'refs/fetched';

const LOST_RACE =
  /\[rejected\]|cannot lock ref|failed to (update ref|lock)|incorrect old value|reference (already exists|does not exist)/;
const SERVER_FAULT =
  /internal (server )?error|\(failure\)|unpacker error|fatal error in|timed? ?out|try again|rate limit/i;

/** Reads the tip of a branch and pushes children of it, whatever its files mean. */
export class RemoteBranch {
  readonly repository: ScratchRepository;
  readonly #stored = new Set<string>();

  constructor(
    private readonly connection: Connection,
    readonly name: string,
  ) {
    checkRefName('branch', name);
    this.repository = new ScratchRepository(connection);
  }

  /** Fetches the tip and hands it to `load`. Undefined when the server says that there is no such branch. */
  read<T>(load: (commit: string) => Promise<T>): Promise<T | undefined> {
    return this.repository.inTurn(async () => {
      const commit = await this.#fetchTip();
      return commit === undefined ? undefined : load(commit);
    });
  }

  /** For use within `load`. */
  async readFiles(names: readonly string[]): Promise<(Buffer | undefined)[]> {
    const blobs = await readBlobs(this.repository, names, MAX_BYTES);
    if (blobs !== 'overflowed') return blobs;
    throw new QueueError(
      'branch_too_large',
      `Branch ${quote(this.name)} holds more than 100 MiB, which is more than can be read. ` +
        'Restore its last good commit, or choose another branch with --branch.',
    );
  }

  /** `onWritten` is told the commit's ID before it is sent. */
  push(change: NewCommit, onWritten?: (commit: string) => void): Promise<PushOutcome> {
    return this.repository.inTurn(async () => {
      const { parent } = change;
      this.#checkSize(change);
      if (parent !== undefined && !this.#stored.has(parent) && (await this.#fetchTip()) !== parent)
        return 'lost';
      const commit = await writeCommit(this.repository, change, this.connection.clock.now());
      this.#stored.add(commit);
      onWritten?.(commit);
      return this.#send(commit, parent);
    });
  }

  async #fetchTip(): Promise<string | undefined> {
    if (this.#stored.size >= MAX_STORED_COMMITS) {
      this.repository.discard();
      this.#stored.clear();
    }
    if (!(await this.repository.fetchTip(this.name, FETCHED))) return undefined;
    const commit = readFileSync(join(this.repository.directory, FETCHED), 'utf8').trim();
    this.#stored.add(commit);
    return commit;
  }

  async #send(commit: string, parent: string | undefined): Promise<PushOutcome> {
    const ref = `refs/heads/${this.name}`;
    // The commit is a child of the leased tip, so this never rewrites history. Without the lease, a push would
    // bring back a branch that was deleted or rewound since the read.
    const lease = `--force-with-lease=${ref}:${parent ?? ''}`;
    const result = await this.repository.send([
      'push',
      '--porcelain',
      '--progress',
      lease,
      'origin',
      `${commit}:${ref}`,
    ]);
    const [, flag, summary = ''] = /^(.)\t\S+\t(.*)$/m.exec(result.stdout.toString()) ?? [];

    // Git words it so only when its first request fails, before anything is sent.
    if (flag === undefined) return result.stderr.includes('fatal: unable to access') ? 'lost' : 'unknown';
    // Another writer built the very same commit, and it was that one who moved the branch.
    if (flag === '=') return 'lost';
    if (flag !== '!') return 'accepted';
    const refusal = pushRefusalIn(result, summary);
    if (refusal) throw refusal;
    if (LOST_RACE.test(summary)) return 'lost';
    if (summary.startsWith('[remote failure]') || SERVER_FAULT.test(detailOf(result))) return 'unknown';
    // Servers word a lost race in many ways, but it always leaves another tip.
    if ((await this.#fetchTip()) !== parent) return 'lost';
    throw new QueueError(
      'push_refused',
      `The server refused the push to branch ${quote(this.name)}. Exempt that branch from the rule or hook that ` +
        `it names, or choose another branch with --branch. Git said: ${detailOf(result)}`,
    );
  }

  #checkSize({ files }: TreeChange): void {
    const bytes = [...files.values()].reduce((sum, content) => sum + Buffer.byteLength(content ?? ''), 0);
    if (bytes <= MAX_BYTES) return;
    throw new QueueError(
      'push_too_large',
      `The change would put more than 100 MiB on branch ${quote(this.name)}, so it was not saved. ` +
        'Run `work-queue compact`, or submit less at once.',
    );
  }
}

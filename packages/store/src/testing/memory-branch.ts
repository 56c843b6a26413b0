import { blobId, hashText } from '@work-queue/ledger';
import { attachmentMissing, gitUnavailable } from '../errors.ts';
import { checkRefName } from '../names.ts';
import type { Branch, Change, PushOutcome, Tip } from '../ports.ts';

export interface ReadHooks {
  /** Runs before each read. It may wait, or throw `outage()` to fail the read. */
  beforeRead?(): void | Promise<void>;
}

export interface BranchHooks extends ReadHooks {
  /**
   * Stands between a writer and the server. `land` applies the push if its lease holds at that moment. Call it and
   * answer `unknown` to lose the acknowledgement, call it later for a push that lands late, or never to drop it.
   */
  onPush?(land: () => 'accepted' | 'lost', change: Change): PushOutcome | Promise<PushOutcome>;
}

/** What the real ports throw once their own retries are spent. */
export function outage(): Error {
  return gitUnavailable('The requested URL returned error: 503');
}

/** The server's side of a branch. */
export class MemoryBranchState {
  tip: Tip | undefined;
  readonly attachments = new Map<string, string>();
  /** The message of each accepted push. */
  readonly messages: string[] = [];

  land({ parent, text, message, attachments = [] }: Change & { parent: string | undefined }) {
    if (parent !== this.tip?.commit) return 'lost';
    for (const attachment of attachments) this.attachments.set(blobId(attachment), attachment);
    // Git serves any earlier version of the file by its blob ID, and the archive names those that were folded.
    if (this.tip && attachments.length > 0) this.attachments.set(blobId(this.tip.text), this.tip.text);
    this.messages.push(message);
    this.tip = { commit: hashText(`${parent} ${this.messages.length} ${message}`, 40), text };
    return 'accepted';
  }
}

/** One process's view of a branch. Give several the same `state` to make them race. */
export class MemoryBranch implements Branch {
  readonly name: string;
  readonly state: MemoryBranchState;
  hooks: BranchHooks;
  /** The IDs that each fetch of attachments asked for. */
  readonly attachmentFetches: string[][] = [];
  readonly #fetched = new Map<string, string>();

  constructor({ name = 'work-queue', state = new MemoryBranchState(), hooks = {} as BranchHooks } = {}) {
    checkRefName('branch', name);
    this.name = name;
    this.state = state;
    this.hooks = hooks;
  }

  async read(): Promise<Tip | undefined> {
    await this.hooks.beforeRead?.();
    return this.state.tip;
  }

  async push(change: Change & { parent: string | undefined }): Promise<PushOutcome> {
    const land = () => this.state.land(change);
    return this.hooks.onPush ? this.hooks.onPush(land, change) : land();
  }

  async prefetchAttachments(ids: readonly string[]): Promise<void> {
    const wanted = [...new Set(ids)].filter((id) => !this.#fetched.has(id));
    if (wanted.length === 0) return;
    await this.hooks.beforeRead?.();
    this.attachmentFetches.push(wanted);
    for (const id of wanted) {
      const text = this.state.attachments.get(id);
      if (text === undefined) throw attachmentMissing(this.name);
      this.#fetched.set(id, text);
    }
  }

  async readAttachments(ids: readonly string[]): Promise<string[]> {
    await this.prefetchAttachments(ids);
    return ids.map((id) => this.#fetched.get(id) as string);
  }
}

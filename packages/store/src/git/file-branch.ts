import { isUtf8 } from 'node:buffer';
import { QueueError, quote } from '@work-queue/ledger';
import { checkFilePath } from '../names.ts';
import type { Branch, Tip } from '../ports.ts';
import type { Attachments } from './attachments.ts';
import type { RemoteBranch } from './remote-branch.ts';

export function fileBranch(branch: RemoteBranch, attachments: Attachments, file: string): Branch {
  checkFilePath(file);
  let latest: Tip | undefined;

  async function load(commit: string): Promise<Tip> {
    if (latest?.commit === commit) return latest;
    const [content] = await branch.readFiles([`${commit}:${file}`]);
    if (content === undefined) {
      throw new QueueError(
        'branch_not_a_queue',
        `Branch ${quote(branch.name)} exists but has no file ${quote(file)}, so it was left alone. ` +
          'Name the right branch, or an unused one, with --branch (the `branch` input of an action).',
      );
    }
    if (!isUtf8(content)) {
      throw new QueueError(
        'branch_not_text',
        `${quote(file)} on branch ${quote(branch.name)} is not valid UTF-8, so it was left alone. ` +
          'Restore the file from its last good commit.',
      );
    }
    latest = { commit, text: new TextDecoder().decode(content) };
    return latest;
  }

  return {
    name: branch.name,
    read: () => branch.read(load),
    async push({ text, ...change }) {
      let written: Tip | undefined;
      const files = new Map([[file, text]]);
      const outcome = await branch.push({ ...change, files }, (commit) => (written = { commit, text }));
      // A launcher reads again at once, and most often finds its own commit.
      if (outcome === 'accepted') latest = written;
      return outcome;
    },
    readAttachments: (ids) => attachments.read(ids),
    prefetchAttachments: (ids) => attachments.prefetch(ids),
  };
}

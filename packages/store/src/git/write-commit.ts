import { blobId } from '@work-queue/ledger';
import { checkFilePath } from '../names.ts';
import type { TreeChange } from '../ports.ts';
import type { ScratchRepository } from './scratch-repository.ts';

export const ATTACHMENTS_FOLDER = '.work-queue-attachments';
const REF = 'refs/written';

export interface NewCommit extends TreeChange {
  parent: string | undefined;
  attachments?: readonly string[];
}

type Stream = (string | Buffer)[];

/**
 * Writes a child of `parent` with one git-fast-import(1), and returns its ID. Attachments go into a commit of their
 * own in between, which keeps them reachable while a fetch of depth 1 never sees them.
 */
export async function writeCommit(
  repository: ScratchRepository,
  { parent, files, message, attachments = [] }: NewCommit,
  nowMs: number,
): Promise<string> {
  const commit = (text: string, edits: Stream): Stream => [
    `commit ${REF}\nmark :1\ncommitter work-queue <work-queue@localhost> ${Math.floor(nowMs / 1000)} +0000\n`,
    ...data(`${text.replaceAll('\0', '')}\n`),
    ...edits,
  ];
  const attach = attachments.flatMap((text) => edit(`${ATTACHMENTS_FOLDER}/${blobId(text)}`, text));
  const edits = [...files].flatMap(([path, content]) => edit(path, content));
  const stream = [
    `reset ${REF}\n${parent === undefined ? '' : `from ${parent}\n`}\n`,
    ...(attach.length === 0
      ? commit(message, edits)
      : [
          ...commit('Add to the archive', attach),
          ...commit(message, [...edit(ATTACHMENTS_FOLDER, null), ...edits]),
        ]),
    '\nget-mark :1\n',
  ];
  // A delta made here, against whatever blob came before, would be pushed in place of one against the parent's file.
  const { stdout } = await repository.local(['fast-import', '--quiet', '--force', '--depth=0'], {
    input: joined(stream),
  });
  return stdout.toString().trim();
}

/** Encodes each text straight into place, since the ledger may be tens of megabytes. */
function joined(stream: Stream): Buffer {
  const whole = Buffer.alloc(stream.reduce((sum, part) => sum + Buffer.byteLength(part), 0));
  let offset = 0;
  for (const part of stream)
    offset += typeof part === 'string' ? whole.write(part, offset) : part.copy(whole, offset);
  return whole;
}

function edit(path: string, content: string | Buffer | null): Stream {
  checkFilePath(path);
  const quoted = `"${path.replaceAll('"', '\\"')}"`;
  return content === null ? [`D ${quoted}\n`] : [`M 100644 inline ${quoted}\n`, ...data(content)];
}

function data(content: string | Buffer): Stream {
  return [`data ${Buffer.byteLength(content)}\n`, content, '\n'];
}

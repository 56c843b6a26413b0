import { lines, type ScratchRepository } from './scratch-repository.ts';

/** Room for the line that `git cat-file` prints before each object. */
const HEADER_BYTES = 64;

export interface TreeEntry {
  kind: 'file' | 'link' | 'folder' | 'submodule';
  id: string;
  path: string;
}

const KINDS: Record<string, TreeEntry['kind']> = {
  '120000': 'link',
  '040000': 'folder',
  '160000': 'submodule',
};

export async function listTree(repository: ScratchRepository, ...args: string[]): Promise<TreeEntry[]> {
  const { stdout } = await repository.local(['ls-tree', '-z', ...args]);
  return [...stdout.toString().matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g)].map(
    ([, mode = '', id = '', path = '']) => ({ kind: KINDS[mode] ?? 'file', id, path }),
  );
}

export async function blobSizes(repository: ScratchRepository, ids: readonly string[]): Promise<number[]> {
  if (ids.length === 0) return [];
  const { stdout } = await repository.local(['cat-file', '--batch-check=%(objectsize)'], {
    input: lines(ids),
  });
  return stdout.toString().trimEnd().split('\n').map(Number);
}

/**
 * Reads local blobs by ID or by `COMMIT:PATH`, with undefined for a name that is no blob.
 * Returns `overflowed`, without reading the rest, once they are known to hold more than `maxBytes`.
 */
export async function readBlobs(
  repository: ScratchRepository,
  names: readonly string[],
  maxBytes: number,
): Promise<(Buffer | undefined)[] | 'overflowed'> {
  if (names.length === 0) return [];
  const { status, stdout } = await repository.local(['cat-file', '--batch'], {
    input: lines(names),
    maxOutputBytes: maxBytes + names.length * HEADER_BYTES,
  });
  if (status === 'overflowed') return status;
  let offset = 0;
  let totalBytes = 0;
  const blobs = names.map(() => {
    const start = stdout.indexOf('\n', offset) + 1;
    const [, type, size] = /^\w+ (\w+) (\d+)\n$/.exec(stdout.toString('utf8', offset, start)) ?? [];
    offset = size === undefined ? start : start + Number(size) + 1;
    totalBytes += Number(size ?? 0);
    return type === 'blob' ? stdout.subarray(start, offset - 1) : undefined;
  });
  return totalBytes > maxBytes ? 'overflowed' : blobs;
}

import {
  type ArchiveRoot,
  type JsonObject,
  validateArchiveIndex,
  validateArchiveSegment,
} from '@work-queue/schemas';
import { type ArchiveBranch, checkRoot, hashKey, readPieces, shardOf, splitHashes } from './pieces.ts';

/**
 * The values of each key that has any, newest first. However many the keys, it takes one fetch for the index and,
 * if that names any segments, one for them.
 */
export async function readArchive(
  branch: ArchiveBranch,
  root: ArchiveRoot | undefined,
  keys: readonly string[],
): Promise<Map<string, JsonObject[]>> {
  if (root === undefined || keys.length === 0) return new Map();
  const wanted = new Set(keys);
  const segments = await segmentsHolding(branch, root, new Set(keys.map(hashKey)));

  const hits: { position: number; key: string; value: JsonObject }[] = [];
  for await (const { first, entries } of readPieces(branch, segments, validateArchiveSegment)) {
    for (const [offset, entry] of entries.entries()) {
      for (const key of new Set(entry.keys)) {
        if (wanted.has(key)) hits.push({ position: first + offset, key, value: entry.value });
      }
    }
  }

  const found = new Map<string, JsonObject[]>();
  for (const { key, value } of hits.sort((a, b) => b.position - a.position)) {
    const values = found.get(key) ?? [];
    values.push(value);
    found.set(key, values);
  }
  return found;
}

async function segmentsHolding(
  branch: ArchiveBranch,
  root: ArchiveRoot,
  wanted: Set<string>,
): Promise<string[]> {
  checkRoot(branch, root);
  const shards = new Set([...wanted].map(shardOf));
  const parts = [...root.shards.filter((_, shard) => shards.has(shard)), ...root.recent];
  const segments = new Set<string>();
  for await (const part of readPieces(branch, parts, validateArchiveIndex)) {
    for (const { segment, hashes } of part) {
      for (const hash of splitHashes(hashes)) if (wanted.has(hash)) segments.add(segment);
    }
  }
  return [...segments];
}

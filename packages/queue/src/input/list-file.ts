import type { Json } from '@work-queue/schemas';
import { readInputFile, sourceName } from './files.ts';
import { readItems } from './items.ts';

/** The entries of a user's list, in whichever of the item formats it is. */
export async function readListFile(path: string): Promise<Json[]> {
  return (await readItems(await readInputFile(path), sourceName(path))).map(({ value }) => value);
}

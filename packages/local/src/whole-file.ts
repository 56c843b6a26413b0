import { renameSync, writeFileSync } from 'node:fs';

/** Replaces a file in one step, so that a process that is killed leaves the old text or the new. */
export function writeWhole(file: string, text: string): void {
  writeFileSync(`${file}.part`, text);
  renameSync(`${file}.part`, file);
}

import { readFileSync } from 'node:fs';

/** In these, a space at the end of a line means something. */
const KEEPS_SPACES = /\.(md|markdown|diff|patch|snap|tsv)$/i;

/** The file without trailing whitespace and with a final newline, or nothing if it needs no change. */
export function tidied(path) {
  // Latin-1 maps bytes to characters and back, so the file's own encoding survives.
  const before = readFileSync(path, 'latin1');
  if (before.includes('\0')) return undefined;
  let after = KEEPS_SPACES.test(path) ? before : before.replace(/(?<![ \t])[ \t]+$/gm, '');
  if (/[^\r\n]$/.test(after)) after += after.includes('\r\n') ? '\r\n' : '\n';
  return after === before ? undefined : Buffer.from(after, 'latin1');
}

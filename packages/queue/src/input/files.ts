import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { count, MAX_INPUT_BYTES, printable, QueueError } from '@work-queue/ledger';

const CHUNK_BYTES = 1024 * 1024;
const FILE_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path',
  EISDIR: 'it is a folder. Name a file',
  EACCES: 'permission was denied. Make it readable',
};

/** A user's file as text, or standard input for "-". One past `maxBytes` is refused without being read whole. */
export async function readInputFile(path: string, maxBytes = MAX_INPUT_BYTES): Promise<string> {
  const refuse = (code: string, problem: string): QueueError =>
    new QueueError(code, `Could not read ${sourceName(path)}: ${problem}.`);
  const tooLarge = (): QueueError =>
    refuse('input_too_large', `it is larger than ${count(maxBytes, 'byte')}. Split it, or make it smaller`);
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    if (path !== '-' && (await stat(path)).size > maxBytes) throw tooLarge();
    const stream = path === '-' ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES });
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw tooLarge();
      chunks.push(chunk);
    }
  } catch (error) {
    if (error instanceof QueueError) throw error;
    const { code = '' } = error as NodeJS.ErrnoException;
    throw refuse('input_unreadable', FILE_FAULTS[code] ?? `the system answered ${code}. Check the path`);
  }
  const content = Buffer.concat(chunks);
  const text = new TextDecoder().decode(content);
  // UTF-16 with no byte order mark passes for UTF-8 with a NUL after each letter.
  const fault = text.indexOf(isUtf8(content) ? '\0' : '\ufffd');
  if (fault === -1) return text;
  throw refuse(
    'invalid_text',
    `line ${text.slice(0, fault).split('\n').length} is not UTF-8 text. Save it as UTF-8`,
  );
}

export function sourceName(path: string): string {
  return path === '-' ? 'standard input' : printable(path);
}

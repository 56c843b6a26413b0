import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { count, MAX_INPUT_BYTES, printable, QueueError } from '@work-queue/ledger';

const FILE_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path',
  EISDIR: 'it is a folder. Name a file',
  EACCES: 'permission was denied. Make it readable',
};

/** A user's file as text, or standard input for "-". One past `maxBytes` is refused without being read whole. */
export async function readInputFile(path: string, maxBytes = MAX_INPUT_BYTES): Promise<string> {
  const refuse = (code: string, problem: string): QueueError =>
    new QueueError(code, `Could not read ${sourceName(path)}: ${problem}.`);
  const tooLarge = refuse(
    'input_too_large',
    `it is larger than ${count(maxBytes, 'byte')}. Split it, or make it smaller`,
  );
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let text = '';
  let bytes = 0;
  try {
    if (path !== '-' && (await stat(path)).size > maxBytes) throw tooLarge;
    for await (const chunk of (path === '-'
      ? process.stdin
      : createReadStream(path)) as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > maxBytes) throw tooLarge;
      text += decoder.decode(chunk, { stream: true });
    }
    return text + decoder.decode();
  } catch (error) {
    if (error instanceof QueueError) throw error;
    const { code = '' } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA')
      throw refuse('invalid_text', 'it is not UTF-8. Save it as UTF-8');
    throw refuse('input_unreadable', FILE_FAULTS[code] ?? `the system answered ${code}. Check the path`);
  }
}

export function sourceName(path: string): string {
  return path === '-' ? 'standard input' : printable(path);
}

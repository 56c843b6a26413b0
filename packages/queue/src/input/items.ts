import {
  ENTRY_TOO_LARGE,
  type Item,
  MAX_ITEMS,
  MAX_PAYLOAD_BYTES,
  parseJson,
  QueueError,
  quote,
  tooManyEntries,
} from '@work-queue/ledger';

export const ITEM_FORMATS = ['json', 'jsonl', 'yaml', 'lines'] as const;
export type ItemFormat = (typeof ITEM_FORMATS)[number];

/** Escapes can make the text of a payload six times its size. */
const MAX_LINE_LENGTH = 8 * MAX_PAYLOAD_BYTES;

const FORMAT_OF_EXTENSION: Record<string, ItemFormat> = {
  json: 'json',
  jsonl: 'jsonl',
  ndjson: 'jsonl',
  yaml: 'yaml',
  yml: 'yaml',
  txt: 'lines',
};

function formatOf(text: string, source: string): ItemFormat {
  const extension = /\.(jsonl?|ndjson|ya?ml|txt)$/i.exec(source)?.[1]?.toLowerCase() ?? '';
  const start = /^[ \t]*([^\s#].*)/m.exec(text)?.[1]?.trimEnd() ?? '';
  // JSON and JSON Lines are often saved under each other's name. A lone bracket is never a whole line of JSON.
  if (['', 'json', 'jsonl'].includes(extension)) {
    if (start === '[' || start === '{') return 'json';
    if (start.startsWith('{')) return 'jsonl';
  }
  const named = FORMAT_OF_EXTENSION[extension];
  if (named) return named;
  if (start.startsWith('[')) return 'json';
  return /^(---|-(\s|$))/.test(start) ? 'yaml' : 'lines';
}

/** The entries of a JSON array, JSON Lines, a YAML list or a plain list of lines. Blank lines are not entries. */
export async function readItems(text: string, source: string, named?: string): Promise<Item[]> {
  const format = named === undefined ? formatOf(text, source) : ITEM_FORMATS.find((known) => known === named);
  if (!format) {
    throw new QueueError(
      'invalid_items',
      `The format is ${quote(named)}; it must be one of ${ITEM_FORMATS.join(', ')}.`,
    );
  }
  if (text.trim() === '') return [];
  if (format === 'jsonl' || format === 'lines') {
    return entryLines(text, source).map(({ line, number }) => ({
      value: format === 'lines' ? line.trim() : parseJson(line, source, { firstLine: number }),
      place: `${source}, line ${number}`,
    }));
  }
  const list =
    format === 'json'
      ? parseJson(text, source, { maxEntries: MAX_ITEMS })
      : (await import('./yaml-list.ts')).parseYamlList(text, source);
  if (!Array.isArray(list)) {
    throw new QueueError(
      'invalid_items',
      `${source} holds ${quote(list)}; it must hold a list with one entry for each Work.`,
    );
  }
  return list.map((value, index) => ({ value, place: `${source}, entry ${index + 1}` }));
}

/** Stops at the first line past a limit, before any is parsed. */
function entryLines(text: string, source: string): { line: string; number: number }[] {
  const lines = [];
  let number = 0;
  for (const [, line = ''] of text.matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) {
    number++;
    if (line.trim() === '') continue;
    const problem =
      lines.push({ line, number }) > MAX_ITEMS
        ? tooManyEntries(MAX_ITEMS)
        : line.length > MAX_LINE_LENGTH && ENTRY_TOO_LARGE;
    if (problem) throw new QueueError('input_too_large', `${source}, line ${number}: ${problem}`);
  }
  return lines;
}

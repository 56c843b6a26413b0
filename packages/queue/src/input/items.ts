import { type Item, MAX_INPUT_BYTES, MAX_ITEMS, parseJson, QueueError, quote } from '@work-queue/ledger';
import { readInputFile, sourceName } from './files.ts';
import { entryLines, watchJson, watchLines, watchYaml } from './list-limits.ts';

const ITEM_FORMATS = ['json', 'jsonl', 'yaml', 'lines'] as const;
type ItemFormat = (typeof ITEM_FORMATS)[number];

const FORMAT_OF_EXTENSION: Record<string, ItemFormat> = {
  json: 'json',
  jsonl: 'jsonl',
  ndjson: 'jsonl',
  yaml: 'yaml',
  yml: 'yaml',
  txt: 'lines',
};

const FIRST_CONTENT = /^[ \t]*([^\s#].*)/m;

function formatOf(text: string, source: string): ItemFormat {
  const extension = /\.(jsonl?|ndjson|ya?ml|txt)$/i.exec(source)?.[1]?.toLowerCase() ?? '';
  const start = FIRST_CONTENT.exec(text)?.[1]?.trimEnd() ?? '';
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

function namedFormat(named: string): ItemFormat {
  const format = ITEM_FORMATS.find((known) => known === named);
  if (format) return format;
  throw new QueueError(
    'invalid_items',
    `The format is ${quote(named)}; it must be one of ${ITEM_FORMATS.join(', ')}.`,
  );
}

/** As `readItems`, from a file or from standard input for "-". Reading stops where the list passes a limit. */
export async function readItemsFile(path: string, named?: string): Promise<Item[]> {
  const source = sourceName(path);
  const text = await readInputFile(path, MAX_INPUT_BYTES, (start) => {
    // Blank lines and comments don't tell the format, and neither does a line that is cut short.
    if (!FIRST_CONTENT.test(start.slice(0, start.length / 2))) return undefined;
    const format = named === undefined ? formatOf(start, source) : namedFormat(named);
    if (format === 'json') return watchJson(source, MAX_ITEMS);
    return format === 'yaml' ? watchYaml(source) : watchLines(source);
  });
  return readItems(text, source, named);
}

/** The entries of a JSON array, JSON Lines, a YAML list or a plain list of lines. Blank lines are not entries. */
export async function readItems(text: string, source: string, named?: string): Promise<Item[]> {
  const format = named === undefined ? formatOf(text, source) : namedFormat(named);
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

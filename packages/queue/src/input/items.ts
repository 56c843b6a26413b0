import { inContext, parseJson, QueueError, quote } from '@work-queue/ledger';
import type { Json } from '@work-queue/schemas';

export const ITEM_FORMATS = ['json', 'jsonl', 'yaml', 'lines'] as const;
export type ItemFormat = (typeof ITEM_FORMATS)[number];

const FORMAT_OF_EXTENSION: Record<string, ItemFormat> = {
  json: 'json',
  jsonl: 'jsonl',
  ndjson: 'jsonl',
  yaml: 'yaml',
  yml: 'yaml',
  txt: 'lines',
};

export interface Item {
  value: Json;
  /** Where it is, for messages. */
  place: string;
}

function formatOf(text: string, source: string): ItemFormat {
  const extension = /\.(jsonl?|ndjson|ya?ml|txt)$/i.exec(source)?.[1]?.toLowerCase() ?? '';
  const start = text.replace(/^(\s*#.*\n)*/, '').trimStart();
  // A .json file is often JSON Lines under the wrong name, and an object is never a list.
  if (start.startsWith('{') && (extension === '' || extension === 'json')) return 'jsonl';
  return (
    FORMAT_OF_EXTENSION[extension] ??
    (start.startsWith('[') ? 'json' : /^(---|-\s)/.test(start) ? 'yaml' : 'lines')
  );
}

/** The entries of a JSON array, JSON Lines, a YAML list or a plain list of lines. Blank lines are not entries. */
export async function readItems(given: string, source: string, named?: string): Promise<Item[]> {
  const text = given.replace(/\r\n?/g, '\n');
  const format = named === undefined ? formatOf(text, source) : ITEM_FORMATS.find((known) => known === named);
  if (!format) {
    throw new QueueError(
      'invalid_items',
      `The format is ${quote(named)}; it must be one of ${ITEM_FORMATS.join(', ')}.`,
    );
  }
  if (text.trim() === '') return [];
  if (format === 'jsonl' || format === 'lines') {
    return text.split('\n').flatMap((line, index) => {
      if (line.trim() === '') return [];
      const value = format === 'lines' ? line.trim() : parseJson(line, source, { firstLine: index + 1 });
      return { value, place: `${source}, line ${index + 1}` };
    });
  }
  const list = format === 'json' ? parseJson(text, source) : await parseYaml(text, source);
  if (!Array.isArray(list)) {
    throw new QueueError(
      'invalid_items',
      `${source} holds ${quote(list)}; it must hold a list with one entry for each Work.`,
    );
  }
  return list.map((value, index) => ({ value, place: `${source}, entry ${index + 1}` }));
}

async function parseYaml(text: string, source: string): Promise<Json> {
  const { LineCounter, parseDocument, visit } = await import('yaml');
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    schema: 'core',
    stringKeys: true,
  });
  const placeOf = (offset: number): string => `${source}, line ${lineCounter.linePos(offset).line}`;
  const [fault] = [...document.errors, ...document.warnings];
  if (fault) {
    throw new QueueError(
      'invalid_items',
      `${placeOf(fault.pos[0])}: this is not valid YAML (${fault.message}). Correct it.`,
    );
  }
  visit(document, {
    Scalar(_, { value, source: written = '', range }) {
      if (typeof value !== 'number') return;
      inContext(placeOf(range?.[0] ?? 0), () => checkUnchanged(written, value));
    },
  });
  try {
    return document.toJS() as Json;
  } catch (error) {
    throw new QueueError('invalid_items', `${source}: ${(error as Error).message}. Write the entries out.`);
  }
}

/** YAML reads 007, 0x1F and .inf as numbers, which their author seldom means. */
function checkUnchanged(written: string, value: number): void {
  try {
    parseJson(written, '');
  } catch {
    throw new QueueError(
      'invalid_items',
      `${quote(written)} would become the number ${value}. Put it in quotes.`,
    );
  }
}

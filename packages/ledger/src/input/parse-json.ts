import type { Json } from '@work-queue/schemas';
import { printParseErrorCode, visit } from 'jsonc-parser';
import { QueueError } from '../errors.ts';
import { quote } from '../text.ts';

/** Room for a value of the greatest allowed depth inside a graph, an assignment or a tool call. */
const MAX_DOCUMENT_DEPTH = 40;

/**
 * Parses JSON that a person or an agent wrote. Unlike `JSON.parse` it loses nothing silently: a repeated key
 * or a number that JavaScript would change is refused, with its position. `source` names the text in messages.
 * With `strictWithin`, only that top-level key is held to these rules.
 */
export function parseJson(
  text: string,
  source: string,
  { strictWithin, firstLine = 1 }: { strictWithin?: string; firstLine?: number } = {},
): Json {
  const keysByDepth: Set<string>[] = [];
  let strict = true;
  const refuse = (problem: string, line: number, column: number): never => {
    throw new QueueError(
      'invalid_json',
      `${source}, line ${line + firstLine}, column ${column + 1}: ${problem}`,
    );
  };
  const enter = (_offset: number, _length: number, line: number, column: number): void => {
    if (keysByDepth.push(new Set()) > MAX_DOCUMENT_DEPTH) {
      refuse('this is nested too deeply. Keep values within 32 levels.', line, column);
    }
  };
  const leave = (): void => void keysByDepth.pop();

  visit(
    text,
    {
      onObjectBegin: enter,
      onArrayBegin: enter,
      onObjectEnd: leave,
      onArrayEnd: leave,
      onObjectProperty(key, _offset, _length, line, column) {
        if (strictWithin && keysByDepth.length === 1) strict = key === strictWithin;
        const keys = keysByDepth.at(-1);
        if (strict && keys?.has(key))
          refuse(`the key ${quote(key)} is repeated. Keep one of them.`, line, column);
        keys?.add(key);
      },
      onLiteralValue(value: unknown, offset, length, line, column) {
        if (!strict || typeof value !== 'number') return;
        const written = text.slice(offset, offset + length);
        if (significantDigits(written) !== significantDigits(String(value))) {
          refuse(`the number ${quote(written)} would become ${value}. Write it as a string.`, line, column);
        }
      },
      onError(code, offset, length, line, column) {
        const cause = printParseErrorCode(code)
          .replace(/\B[A-Z]/g, ' $&')
          .toLowerCase();
        const place =
          length === 0 ? 'at the end' : `at ${quote(text.slice(offset, offset + Math.min(length, 12)))}`;
        refuse(`this is not valid JSON (${cause} ${place}). Correct it and try again.`, line, column);
      },
    },
    { disallowComments: true },
  );
  return JSON.parse(text) as Json;
}

/** Parsing keeps a number's magnitude or makes it 0 or Infinity, so equal digits mean an equal value. */
function significantDigits(number: string): string {
  const digits = number.replace(/e.*/i, '').replace(/[-.]/g, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return digits.slice(0, end).replace(/^0+/, '');
}

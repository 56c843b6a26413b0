import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { table } from './table.ts';
import { styled, Terminal } from './terminal.ts';

function printed(print: (terminal: Terminal) => void, stream: object = {}): string {
  let text = '';
  print(
    new Terminal({ write: (chunk: string) => (text += chunk), ...stream } as unknown as NodeJS.WriteStream),
  );
  return text;
}

test('columns line up by the cells that text takes, and an unused one is left out', () => {
  const rows = [
    ['日本語', 1200, '', 'a'],
    ['e\u0301🙂', 7, '', 'b'],
    ['x\ty', 0, '', ''],
  ];
  expect(printed((out) => out.print(table(['KEY', 'N', 'UNUSED', 'NOTE'], rows))).split('\n')).toEqual([
    'KEY           N  NOTE',
    '日本語    1,200  a',
    'e\u0301🙂           7  b',
    'x\\u0009y      0',
    '',
  ]);
});

test('colour needs a terminal that wants it', () => {
  const print = (out: Terminal) => out.print([styled('red', 'failed')]);
  expect(printed(print, { isTTY: true, hasColors: () => true })).toBe('\x1b[31mfailed\x1b[39m\n');
  expect(printed(print, { isTTY: true, hasColors: () => false })).toBe('failed\n');
  expect(printed(print)).toBe('failed\n');
});

test('no text drives a terminal or a runner, and JSON keeps its value', () => {
  const piece = fc.constantFrom(
    '\x1b[2J',
    '\x9b',
    '\n',
    '\r',
    '\u202e',
    '::',
    ':',
    '#',
    '##[',
    '[',
    ' ',
    '\u200b',
    '\\',
    'a',
  );
  const text = fc.array(piece, { maxLength: 6 }).map((pieces) => pieces.join(''));
  fc.assert(
    fc.property(text, text, (one, other) => {
      const json = printed((out) => out.printJson({ [one]: other }));
      expect(JSON.parse(json)).toEqual({ [one]: other });
      for (const line of [json, printed((out) => out.print([[one, styled('dim', other)]]))]) {
        expect(line.slice(0, -1).replaceAll('\u200b', '')).not.toMatch(/[\p{Cc}\u202e]|^\s*::|##\[/u);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

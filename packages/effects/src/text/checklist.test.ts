import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { boxesIn, withTicks } from './checklist.ts';

test.each([
  ['- [ ] a\n* [X] b\n+ [x] c\n\n1. [ ] d\n2) [ ] e', 'a,b,c,d,e'],
  ['> - [ ] a\n>   - - [ ] b\n', 'a,b'],
  ['\ufeff- [ ] a\r\n  wrapped\r- [ ] `b`', 'a wrapped,`b`'],
  ['-\n  [ ] a\n-\t[ ]\tb', 'a,b'],
  ['```\n- [ ] no\n```\n\n    - [ ] no\n\n~~~\n- [ ] no', ''],
  ['- [ ] a\n  ```\n  - [ ] no\n  ```', 'a'],
  ['<!--\n- [ ] no\n-->\n<details>\n\n- [ ] a\n\n</details>', 'a'],
  ['[ ] no\n\n- [ ]\n- [] no\n- [x](no)\n- \\[ ] no\n- no [ ] no', ''],
])('the items of %j are %j', (markdown, texts) => {
  expect(
    boxesIn(markdown)
      .map(({ text }) => text)
      .join(),
  ).toBe(texts);
});

test('a tick changes its own box, and nothing else', () => {
  const pieces = [
    '- [ ] a',
    '* [x] 😀',
    '1. [ ] [ ] a',
    '> ',
    '  ',
    '\t',
    '- ',
    '```',
    '# h',
    '\n',
    '\n',
    '\r\n',
    '\r',
  ];
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...pieces), size: 'medium' }), (markdown) => {
      const boxes = boxesIn(markdown);
      for (const box of boxes.filter(({ isTicked }) => !isTicked)) {
        const ticked = withTicks(markdown, [box]);
        expect(`${ticked.slice(0, box.offset)} ${ticked.slice(box.offset + 1)}`).toBe(markdown);
        expect(boxesIn(ticked)).toEqual(boxes.map((one) => (one === box ? { ...one, isTicked: true } : one)));
      }
    }),
    { seed: 1 },
  );
});

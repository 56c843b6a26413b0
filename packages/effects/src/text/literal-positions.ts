import { hashText } from '@work-queue/ledger';
import MarkdownIt from 'markdown-it';

const CODE_TOKENS = ['code_inline', 'code_block', 'fence'];
let parser: MarkdownIt | undefined;

/**
 * Which matches of `pattern` lie in code or in a web address, where GitHub links nothing and a change would do
 * harm. The parser keeps no positions inside a line, so each match is tagged and looked for in the tokens.
 */
export function literalPositions(markdown: string, pattern: RegExp): Set<number> {
  // A text can't hold its own hash, so it can't forge a tag.
  const tag = `z${hashText(markdown, 16)}`;
  const tagged = markdown.replace(pattern, (match, position: number) => `${match}${tag}${position}z`);
  if (tagged === markdown) return new Set();

  parser ??= new MarkdownIt({ html: true, linkify: true });
  const literal = parser
    .parse(tagged, {})
    .flatMap((token) => token.children ?? token)
    .map((token) => {
      if (CODE_TOKENS.includes(token.type)) return token.content;
      const address = token.attrGet('href') ?? token.attrGet('src') ?? '';
      return /^https?:\/\//.test(address) ? address : '';
    });
  const tags = literal.join(' ').matchAll(new RegExp(`${tag}(\\d+)z`, 'g'));
  return new Set(Array.from(tags, (match) => Number(match[1])));
}

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { installation } from '../support/project.ts';

const markdownIn = (folder: string) =>
  readdirSync(join(installation, folder), { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.md') && !/(^|\/)(\.github|sample)\//.test(path))
    .map((path) => `${folder}/${path}`);

export const PAGES = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md'].concat(
  ['docs', 'examples', 'skills'].flatMap(markdownIn),
);

export const textOf = (path: string) => readFileSync(join(installation, path), 'utf8');

export interface Block {
  language: string;
  text: string;
  /** `PAGE:LINE`. */
  place: string;
}

/** Follows one page as its reader would, and takes each block that it checks. */
export type Walk = (page: Page) => void | Promise<void>;

export class Page {
  /** The code blocks that no check has taken yet. */
  blocks: Block[];
  /** What is between backticks in the prose and the tables. */
  readonly spans: string[];

  constructor(path: string, markdown = textOf(path)) {
    const tokens = new MarkdownIt().parse(markdown, {});
    this.blocks = tokens
      .filter(({ type }) => type === 'fence' || type === 'code_block')
      .map(({ info, content, map }) => ({ language: info, text: content, place: `${path}:${map[0] + 1}` }));
    this.spans = tokens
      .flatMap(({ children }) => children ?? [])
      .filter(({ type }) => type === 'code_inline')
      .map(({ content }) => content);
  }

  takeAll(language: string, words = ''): string[] {
    const taken = this.blocks.filter((block) => block.language === language && block.text.includes(words));
    this.blocks = this.blocks.filter((block) => !taken.includes(block));
    return taken.map(({ text }) => text);
  }

  /** The text of the one remaining block in this language that has these words. */
  take(language: string, words = ''): string {
    const taken = this.takeAll(language, words);
    if (taken.length === 1) return taken[0];
    throw new Error(
      `The page has ${taken.length} ${language} blocks with "${words}", and its walk needs one.`,
    );
  }
}

import { type Block, type Page, textOf } from './page.ts';

const { scripts } = JSON.parse(textOf('package.json'));

/** It installs, or runs one of this repository's scripts: the suite, the benchmark, or an example with its own test. */
function isNpmCommand(command: string): boolean {
  const [, name] = /^npm (?:run )?(\S+)/.exec(command) ?? [];
  return name === 'ci' || name === 'install' || Object.hasOwn(scripts, name);
}

/** The only blocks that need no check. */
const CANNOT_RUN: Record<string, (block: Block) => boolean> = {
  diagram: ({ language }) => language === 'mermaid',
  'sample output': ({ language }) => language === 'text',
  'syntax summary': ({ language, text }) => language === '' && /^work-queue \[.*\n$/.test(text),
  'npm commands': ({ language, text }) =>
    language === 'sh' &&
    text
      .trim()
      .split(/\n| && /)
      .every(isNpmCommand),
};

/** Where the page has a block that needs a check, and has had none. */
export const unchecked = ({ blocks }: Page) =>
  blocks.filter((block) => !Object.values(CANNOT_RUN).some((is) => is(block))).map(({ place }) => place);

import { expect, test } from '@jest/globals';
import { type Block, Page, PAGES, textOf, type Walk } from './page.ts';
import * as backlogs from './walks/backlogs.ts';
import * as firstSteps from './walks/first-steps.ts';
import * as operating from './walks/operating.ts';
import * as tools from './walks/tools.ts';
import * as workflows from './walks/workflows.ts';

const WALKS: Record<string, Walk> = {
  'README.md': firstSteps.readme,
  'docs/actions.md': workflows.actions,
  'docs/agent-tools.md': tools.agentTools,
  'docs/backing-issues.md': operating.backingIssues,
  'docs/commands.md': operating.commands,
  'docs/dashboard.md': operating.dashboard,
  'docs/effects.md': tools.effects,
  'docs/frontmatter.md': workflows.frontmatter,
  'docs/getting-started.md': firstSteps.gettingStarted,
  'docs/lightweight-queues.md': backlogs.lightweightQueues,
  'docs/local.md': firstSteps.local,
  'docs/recovery.md': operating.recovery,
  'docs/scheduling.md': operating.scheduling,
  'docs/settings.md': operating.settings,
  'docs/tracker-loop.md': backlogs.trackerLoop,
  'docs/workers.md': workflows.workers,
};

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

const unchecked = ({ blocks }: Page) =>
  blocks.filter((block) => !Object.values(CANNOT_RUN).some((is) => is(block))).map(({ place }) => place);

// A new example fails here until the walk of its page takes it, and checks it.
test.each([...new Set([...PAGES, ...Object.keys(WALKS)])])(
  'the examples of %s work as written',
  async (path) => {
    const page = new Page(path);
    await WALKS[path]?.(page);
    expect(unchecked(page)).toEqual([]);
  },
);

test.each([
  '```sh\nwork-queue stats\n```',
  '```sh\nnpm test && work-queue stats\n```',
  '```sh\nnpm run no-such-script\n```',
  '```\nwork-queue stats\n```',
  '- ~~~json\n  {}\n  ~~~',
  '    work-queue stats',
])('a page is not allowed %j without a check', (markdown) => {
  expect(unchecked(new Page('new.md', markdown))).toEqual(['new.md:1']);
});

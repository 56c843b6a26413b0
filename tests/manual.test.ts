import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { withCliOnPath } from '@work-queue/local';
import { startHarness } from './support/harness.ts';
import { installation, Project, runProcess, temporaryFolder, testEnvironment } from './support/project.ts';
import { TestQueue } from './support/queue-workflows.ts';

const page = (path: string) => readFileSync(join(installation, path), 'utf8');
const blocksOf = (text: string) =>
  [...text.matchAll(/^```(\w*)\n([^]*?)^```/gm)].map(([, kind, body]) => ({ kind, body }));
/** A block that is a whole file names it in its first line. */
const pathOf = (body: string) => /^# (\.github\/\S+)\n/.exec(body)?.[1];

test("the README's producer and worker take their Work to Results", async () => {
  const files = blocksOf(page('README.md')).flatMap(({ body }) =>
    pathOf(body) ? [[pathOf(body), body]] : [],
  );
  const settings = { '.github/workflows/aw.json': { work_queue: { drain: true } } };
  const queue = new TestQueue(
    await startHarness({ ...Object.fromEntries(files), ...settings }, { vendor: true }),
  );
  await queue.github.run('producer.yml');
  expect(queue.github.failures()).toEqual([]);
  expect([...(await queue.state()).work.values()].map(({ phase }) => phase)).toEqual([
    'done',
    'done',
    'done',
  ]);
});

test('the steps of Getting started work as written', async () => {
  const project = new Project();
  const env = withCliOnPath(testEnvironment(), temporaryFolder(), installation);
  const steps = page('docs/getting-started.md').split(/^## [14]\. .*$/m)[1];
  let last;
  for (const { kind, body } of blocksOf(steps)) {
    if (kind === 'yaml') project.write({ [pathOf(body)]: body });
    else last = await runProcess(['sh', '-ec', body], { cwd: project.root, env });
    expect(last).toMatchObject({ status: 0 });
  }
  expect(last.stdout).toMatch(/done/);
  expect(last.stderr).toContain('The fruit is checked');
});

test('every command and flag that the manual shows exists', async () => {
  const reference = page('docs/commands.md');
  const pages = readdirSync(join(installation, 'docs')).map((name) => page(`docs/${name}`));
  const recovery = [...page('docs/recovery.md').matchAll(/`([a-z-]+ --[^`]*)`/g)].map(
    ([, line]) => `work-queue ${line}`,
  );
  const lines = [page('README.md'), ...pages, ...recovery].flatMap(
    (text) => text.match(/work-queue [a-z-]+ --[^`\n|#]*/g) ?? [],
  );
  const unknown = lines.flatMap((line) => {
    const flags = line.split(/ -- /)[0].match(/--[a-z][a-z-]*/g) ?? [];
    return flags
      .filter((flag) => !reference.includes(flag) && flag !== '--help')
      .map((flag) => `${flag} in ${line}`);
  });
  expect(lines.length).toBeGreaterThan(50);
  expect(unknown).toEqual([]);
});

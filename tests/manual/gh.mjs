// Stands in for the GitHub CLI, which uses routes that the loopback server lacks. It refuses any other command or flag.
import { execFileSync } from 'node:child_process';
import { copyFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';

const { GITHUB_API_URL, GH_TOKEN, GH_REPO, GITHUB_REPOSITORY, RELEASE_FOLDER } = process.env;
const [noun, verb, ...args] = process.argv.slice(2);
const text = { type: 'string' };
const read = (options) => parseArgs({ args, options, allowPositionals: true });

async function api(method, path, body, toleratedStatus) {
  const response = await fetch(`${GITHUB_API_URL}/repos/${GH_REPO ?? GITHUB_REPOSITORY}/${path}`, {
    method,
    headers: { authorization: `Bearer ${GH_TOKEN}` },
    body: JSON.stringify(body),
  });
  const answer = await response.text();
  if (!response.ok && response.status !== toleratedStatus) throw new Error(`${method} ${path}: ${answer}`);
}

const COMMANDS = {
  async 'issue edit'() {
    const { values, positionals } = read({ 'add-label': text, 'remove-label': text, 'add-assignee': text });
    const [labels, removed, assignees] = ['add-label', 'remove-label', 'add-assignee'].map((flag) =>
      values[flag]?.split(','),
    );
    const issue = `issues/${positionals[0]}`;
    for (const name of removed ?? [])
      await api('DELETE', `${issue}/labels/${encodeURIComponent(name)}`, undefined, 404);
    if (labels) await api('POST', `${issue}/labels`, { labels });
    if (assignees) await api('POST', `${issue}/assignees`, { assignees });
  },

  async 'pr create'() {
    const { values } = read({ draft: { type: 'boolean' }, base: text, title: text, body: text });
    const head = execFileSync('git', ['branch', '--show-current'], { encoding: 'utf8' }).trim();
    await api('POST', 'pulls', { ...values, head });
  },

  /** As on GitHub, a tag that exists stays where it is. The notes and the assets go to RELEASE_FOLDER. */
  async 'release create'() {
    const { values, positionals } = read({ target: text, 'notes-file': text });
    const [tag, ...assets] = positionals;
    await api('POST', 'git/refs', { ref: `refs/tags/${tag}`, sha: values.target }, 422);
    for (const file of [values['notes-file'], ...assets])
      copyFileSync(file, join(RELEASE_FOLDER, basename(file)));
  },
};

await COMMANDS[`${noun} ${verb}`]();

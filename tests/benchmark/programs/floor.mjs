// The least that any ledger on a Git branch has to do: fetch the tip, append a line and push.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const [url, branch, file] = process.argv.slice(2);
const cwd = mkdtempSync(join(tmpdir(), 'work-queue-floor-'));
const header = `http.extraheader=Authorization: Basic ${btoa(`x-access-token:${process.env.GH_TOKEN}`)}`;

function git(args, input) {
  return new Promise((resolve, reject) => {
    const done = (error, stdout) => (error ? reject(error) : resolve(stdout.trimEnd()));
    execFile('git', args, { cwd, maxBuffer: Infinity }, done).stdin.end(input);
  });
}

await git(['init', '--bare', '--template=']);
await git(['-c', header, 'fetch', '--depth=1', '--no-tags', '--no-auto-gc', url, branch]);
const text = await git(['cat-file', 'blob', `FETCH_HEAD:${file}`]);
const blob = await git(['hash-object', '-w', '--stdin'], `${text}\n{"at":${Date.now()}}\n`);
const tree = await git(['mktree'], `100644 blob ${blob}\t${file}\n`);
const commit = await git(['commit-tree', '-p', 'FETCH_HEAD', '-m', 'Append a line', tree]);
await git(['-c', header, 'push', url, `${commit}:refs/heads/${branch}`]);
rmSync(cwd, { recursive: true });

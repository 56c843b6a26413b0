import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { file } from './testing/claims.ts';
import { captureChanges, discardChanges } from './workspace.ts';

const root = mkdtempSync(join(tmpdir(), 'work space-'));
afterAll(() => rmSync(root, { recursive: true }));

function repository(name) {
  const folder = join(root, name);
  mkdirSync(folder);
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
      cwd: folder,
      stdio: 'pipe',
    })
      .toString()
      .trim();
  const write = (files) => {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content as string);
    }
  };
  const commit = (files) => {
    write(files);
    git('add', '-A');
    git('commit', '-m', 'change');
  };
  git('init');
  return { folder, git, write, commit };
}

const origin = repository('origin');
origin.commit({ '.gitignore': 'build/\n', 'edit.txt': 'old' });
origin.commit({ 'gone.txt': 'x', 'run.sh': 'run' });
const base = origin.git('rev-parse', 'HEAD');

/** As a workflow checks out one commit: shallow, detached, and with no remote branch. */
function checkout(name) {
  const clone = repository(name);
  clone.git('fetch', '--depth=1', origin.folder, base);
  clone.git('checkout', base);
  return clone;
}

test('takes every kind of change, and then leaves nothing for the next Claim', async () => {
  const { folder, git, write, commit } = checkout('changes');
  const binary = Buffer.from([0, 255, 13, 10, 128]);
  commit({ 'committed.txt': 'mine' });
  write({
    'edit.txt': 'new',
    'new dir/é.bin': binary,
    empty: '',
    'build/out': 'ignored',
    'tmp/.gitignore': '*',
  });
  rmSync(join(folder, 'gone.txt'));
  chmodSync(join(folder, 'run.sh'), 0o755);
  symlinkSync('edit.txt', join(folder, 'link'));
  const status = git('status', '--porcelain');

  expect(await captureChanges(join(folder, 'new dir'))).toEqual({
    base_commit: base,
    files: [
      file('committed.txt', 'mine'),
      file('edit.txt', 'new'),
      file('empty', ''),
      file('gone.txt', null),
      file('link', 'edit.txt', '120000'),
      file('new dir/é.bin', binary),
      file('run.sh', 'run', '100755'),
    ],
  });
  expect(git('status', '--porcelain')).toBe(status);

  await discardChanges(folder);
  expect(await captureChanges(folder)).toEqual({ base_commit: base, files: [] });
  expect(existsSync(join(folder, 'build/out'))).toBe(true);
});

test("discards a file that only the worker's own .gitignore hid", async () => {
  const { folder, write } = checkout('hidden');
  write({ '.gitignore': 'build/\nprivate.txt\n', 'private.txt': 'x' });
  await discardChanges(folder);
  expect(existsSync(join(folder, 'private.txt'))).toBe(false);
});

test('refuses past a limit, naming the largest files', async () => {
  const { folder, write } = checkout('limits');
  write({ 'edit.txt': 'x'.repeat(11), a: '', b: '' });
  await expect(captureChanges(folder, { maxFiles: 1, maxBytes: 99 })).rejects.toThrow('max-files is 1');
  await expect(captureChanges(folder, { maxFiles: 3, maxBytes: 10 })).rejects.toThrow(
    '11 bytes, such as "edit.txt"',
  );
});

test('leaves a second checkout alone, and refuses a submodule and a folder that is no checkout', async () => {
  const { folder, git } = checkout('outer');
  repository('outer/inner').commit({ a: 'a' });
  await discardChanges(folder);
  expect((await captureChanges(folder)).files).toEqual([]);
  git('add', 'inner');
  await expect(captureChanges(folder)).rejects.toThrow('"inner" is a submodule');
  await expect(captureChanges(root)).rejects.toThrow('needs a checkout');
});

test('in a repository with no remote, starts from HEAD', async () => {
  expect(await captureChanges(origin.folder)).toEqual({ base_commit: base, files: [] });
});

import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { checkFilePath, checkRefName, repositoryUrl } from './names.ts';

test.each([
  '',
  'a b',
  'a..b',
  '-a',
  'a/',
  'a.lock',
  'a/.b',
  'a:b',
  'a\nb',
  'a*',
  'HEAD',
  'refs/heads/a',
  'a'.repeat(201),
])('the branch name %j is refused', (name) =>
  expect(() => checkRefName('branch', name)).toThrow(/can't be the name of a branch: \w/),
);

test('a branch name is accepted when Git accepts it', () => {
  const part = fc.constantFrom('a', 'b', 'é', '_', '/', '.', '.lock', '@', '{', '+', '"', '~', ' ');
  fc.assert(
    fc.property(fc.string({ unit: part, maxLength: 4 }), (rest) => {
      const check = expect(() => checkRefName('branch', `q${rest}`));
      if (spawnSync('git', ['check-ref-format', `refs/heads/q${rest}`]).status === 0) check.not.toThrow();
      else check.toThrow();
    }),
    { seed: 1, numRuns: 100 },
  );
});

test.each(['', '/a', 'a/', 'a//b', '../a', 'a/./b', '.GIT/config', 'a\nb', 'a\\b'])(
  'the path %j is refused',
  (path) => expect(() => checkFilePath(path)).toThrow(/can't be the path/),
);

test('an address is built only from a plain server and repository', () => {
  expect(repositoryUrl('http://127.0.0.1:1/', 'a-b/.c_d')).toBe('http://127.0.0.1:1/a-b/.c_d.git');
  for (const repository of ['a', 'a/b/c', 'a/..', '../b', 'a/b c']) {
    expect(() => repositoryUrl('http://127.0.0.1:1', repository)).toThrow('OWNER/REPO');
  }
  for (const server of [
    '',
    '127.0.0.1',
    'ssh://127.0.0.1',
    'http://me:hidden@127.0.0.1',
    'http://127.0.0.1?hidden',
  ]) {
    expect(() => repositoryUrl(server, 'a/b')).toThrow(/^GITHUB_SERVER_URL(?!.*hidden)/);
  }
});

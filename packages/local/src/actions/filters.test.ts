import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { matchesFilter, pushPasses } from './filters.ts';

test.each([
  [['feature/*'], 'feature/a', true],
  [['feature/*'], 'feature/a/b', false],
  [['feature/**'], 'feature/a/b', true],
  [['**.js'], 'src/app.js', true],
  [['**/docs/**'], 'docs/a.md', true],
  [['*.jsx?'], 'page.js', true],
  [['v[12].[0-9]+'], 'v1.10', true],
  [['v[12].[0-9]+'], 'v1x10', false],
  [['*.md', '!README.md'], 'README.md', false],
  [['*.md', '!README.md', 'README*'], 'README.md', true],
])('%j on %s gives %s', (patterns, name, expected) => {
  expect(matchesFilter(patterns, name)).toBe(expected);
});

test('any name matches itself once its special characters are escaped', () => {
  const property = fc.property(fc.string({ minLength: 1 }), (name) =>
    matchesFilter([name.replace(/[*?+[!\\]/g, '\\$&')], name),
  );
  expect(fc.check(property, { seed: 1 }).counterexample).toBeNull();
});

test.each([
  [{}, 'refs/tags/v1', true],
  [{ branches: ['**'] }, 'refs/tags/v1', false],
  [{ 'tags-ignore': ['v*'] }, 'refs/heads/main', false],
  [{ 'branches-ignore': ['main'] }, 'refs/heads/other', true],
  [{ paths: ['src/**'] }, 'refs/tags/v1', true],
  [{ paths: ['src/**'] }, 'refs/heads/main', false],
  [{ 'paths-ignore': ['docs/**'] }, 'refs/heads/main', false],
])('a change to docs under %j, pushed to %s, gives %s', (filters, ref, expected) => {
  expect(pushPasses(filters, ref, ['docs/a.md'])).toBe(expected);
});

import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { minify } from '@swc/core';
import ncc from '@vercel/ncc';

const root = fileURLToPath(new URL('..', import.meta.url));
const { code, assets } = await ncc(join(root, 'bundle/lib/index.js'), {
  cache: false,
  target: 'es2022',
  license: 'licenses.txt',
  quiet: true,
});

// ncc's own option minifies only the entry, and nearly everything is in chunks. Some libraries compare class names.
const keepNames = { keep_classnames: true };
const options = { module: true, compress: false, mangle: keepNames, format: { comments: false } };

rmSync(join(root, 'dist'), { recursive: true, force: true });
for (const [name, { source }] of Object.entries({ ...assets, 'index.js': { source: code } })) {
  const path = join(root, 'dist', name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, name.endsWith('.js') ? (await minify(source.toString(), options)).code : source);
}

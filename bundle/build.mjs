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
  // Left out, since `tui` never loads them: React's development builds, and Ink's link to the developer tools.
  // The second becomes a static import, so it has to name a module that exists.
  externals: {
    '/^\\./cjs/.*\\.development\\.js$/': 'react-development-build',
    './devtools.js': 'node:process',
  },
});

// ncc's own option minifies only the entry, and nearly everything is in chunks. Some libraries compare class names.
const keepNames = { keep_classnames: true };
const options = { module: true, compress: false, mangle: keepNames, format: { comments: false } };

// ncc would ship Ink's package.json, which Ink reads for the developer tools, in place of its own.
const own = { 'index.js': { source: code }, 'package.json': { source: '{ "type": "module" }\n' } };

rmSync(join(root, 'dist'), { recursive: true, force: true });
for (const [name, { source }] of Object.entries({ ...assets, ...own })) {
  const path = join(root, 'dist', name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, name.endsWith('.js') ? (await minify(source.toString(), options)).code : source);
}

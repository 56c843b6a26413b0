import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import ncc from '@vercel/ncc';

const root = fileURLToPath(new URL('..', import.meta.url));
const { code, assets } = await ncc(join(root, 'bundle/lib/index.js'), {
  cache: false,
  minify: true,
  target: 'es2022',
  license: 'licenses.txt',
  quiet: true,
});

rmSync(join(root, 'dist'), { recursive: true, force: true });
for (const [name, { source }] of Object.entries({ ...assets, 'index.js': { source: code } })) {
  const path = join(root, 'dist', name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, source);
}

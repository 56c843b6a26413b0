import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { minify, transform } from '@swc/core';
import ncc from '@vercel/ncc';

const root = fileURLToPath(new URL('..', import.meta.url));

/**
 * Large libraries that others import at once but seldom use, with the exports that they use. `@actions/core` would
 * load all of undici to read an input, and `@actions/artifact` Azure's SDK to download a file. Each is built apart,
 * as CommonJS, so that it can be loaded at the moment when one of these exports is first read.
 */
const DEFERRED = {
  undici: ['fetch', 'ProxyAgent'],
  '@azure/storage-blob': ['BlobClient'],
  archiver: ['default'],
  'unzip-stream': ['default'],
  'markdown-it': ['default'],
  '@cfworker/json-schema': ['Validator'],
};

const pathOf = (library) => `./libraries/${library.replace(/^@.*\//, '')}/index.cjs`;

/** ncc gathers the imports of externals in the entry, where each becomes a stand-in that loads by need. */
function withDeferredLibraries(code) {
  const deferring = code
    .replace(/import \* as (\w+) from ("\.\/libraries\/.+?");/g, 'const $1 = deferLibrary($2);')
    .replace(/\w+\(import\.meta\.url\)\(("\.\/libraries\/.+?")\)/g, 'deferLibrary($1)');
  if (/(?<!deferLibrary\()"\.\/libraries\//.test(deferring))
    throw new Error('ncc imports externals in a new way.');
  return `import { createRequire as createLibraryLoader } from 'node:module';
    const loadLibrary = createLibraryLoader(import.meta.url);
    const deferLibrary = (path) => new Proxy({}, {
      get(_, name) {
        const library = loadLibrary(path);
        if (name in library) return library[name];
        throw new Error(path + ' was built without its export ' + String(name));
      },
    });
    ${deferring}`;
}

async function asCommonJs(code) {
  return (await transform(code, { swcrc: false, module: { type: 'commonjs' }, jsc: { target: 'es2022' } }))
    .code;
}

/** The files of one build, by their paths in `dist/`. */
async function build(entry, output, finish, externals = {}) {
  const options = { cache: false, target: 'es2022', license: 'licenses.txt', quiet: true, externals };
  const { code, assets } = await ncc(entry, options);
  // ncc would ship Ink's package.json, which Ink reads for the developer tools, in place of its own.
  const beside = Object.entries(assets)
    .filter(([name]) => name !== 'package.json')
    .map(([name, { source }]) => [join(dirname(output), name), source]);
  return [...beside, [output, await finish(code)]];
}

const externals = {
  ...Object.fromEntries(Object.keys(DEFERRED).map((library) => [library, pathOf(library)])),
  // Left out, since nothing runs them: React's development builds, Ink's link to the developer tools, and the OIDC
  // client of `@actions/core`, which would load HTTP and TLS at every start. The last two become static imports, so
  // they have to name a module that exists and costs nothing to import.
  '/^\\./cjs/.*\\.development\\.js$/': 'react-development-build',
  './devtools.js': 'node:path',
  './oidc-utils.js': 'node:path',
};
const files = await build(join(root, 'bundle/lib/index.js'), 'index.js', withDeferredLibraries, externals);
files.push(['package.json', '{ "type": "module" }\n']);

for (const [library, names] of Object.entries(DEFERRED)) {
  const entry = join(root, 'bundle/lib/deferred-library.js');
  writeFileSync(entry, `export { ${names.join(', ')} } from '${library}';\n`);
  files.push(...(await build(entry, pathOf(library), asCommonJs)));
}

/** The start of the function in which ncc wraps each module. */
const MODULE_WRAPPER = /^\/\*\*\*\/ \((?:function)?(\([\w, ]*\))(?: =>)? \{$/gm;
const KEPT_PARENTHESIS = '__keptParenthesis__(';

// ncc's own option minifies only the entry, and nearly everything is in chunks. Some libraries compare class names.
async function minified(name, source) {
  if (!/\.c?js$/.test(name)) return source;
  // V8 keeps a source that is all ASCII in half the memory.
  const format = { comments: false, ascii_only: true };
  const options = { compress: false, mangle: { keep_classnames: true }, format };
  // V8 parses a function twice, on loading and on its first call, unless it starts with "(function". Nearly every
  // module of a loaded chunk is run, so that saves a quarter of the start-up. The minifier would drop the "(".
  const marked = source.toString().replace(MODULE_WRAPPER, `${KEPT_PARENTHESIS}function $1 {`);
  const { code } = await minify(marked, { ...options, module: name.endsWith('.js') });
  return code.replaceAll(KEPT_PARENTHESIS, '(');
}

const outputs = await Promise.all(files.map(async ([name, source]) => [name, await minified(name, source)]));
rmSync(join(root, 'dist'), { recursive: true, force: true });
for (const [name, content] of outputs) {
  const path = join(root, 'dist', name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

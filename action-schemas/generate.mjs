// Turns every *.schema.json here into a type, a standalone validator and a constant, all named after its title.
// Validators are compiled now because compiling them at start-up would double each action's start time.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync, existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import Ajv from 'ajv';
import standaloneCode from 'ajv/dist/standalone/index.js';
import { compile } from 'json-schema-to-typescript';

const folder = fileURLToPath(new URL('.', import.meta.url));
const output = join(folder, 'generated');
const schemas = readdirSync(folder)
  .filter((name) => name.endsWith('.schema.json'))
  .sort()
  .map((name) => ({ name, schema: JSON.parse(readFileSync(join(folder, name), 'utf8')) }));

const ajv = new Ajv({
  code: { source: true, esm: true },
  discriminator: true,
  allowUnionTypes: true,
  inlineRefs: false,
  verbose: true,
  messages: false,
  strictTuples: false,
  // `tsType` overrides a generated type; `expected` says in words what a pattern or a union accepts.
  keywords: ['tsType', 'expected'],
});
for (const { name, schema } of schemas) ajv.addSchema(schema, name);

/** Ajv's ES module output still calls require() for its helpers, which are CommonJS. */
function validatorModule(name) {
  const imports = new Map();
  const code = standaloneCode(ajv, { validate: name }).replace(/require\("(.+?)"\)\.default/g, (_, path) => {
    if (!imports.has(path)) imports.set(path, `helper${imports.size}`);
    return `(${imports.get(path)}.default ?? ${imports.get(path)})`;
  });
  const header = [...imports].map(([path, local]) => `import ${local} from '${path}.js';\n`).join('');
  return `// @ts-nocheck\n${header}${code}\n`;
}

const files = new Map();
const index = [`export type * from './types.ts';`];
for (const { name, schema } of schemas) {
  const stem = basename(name, '.schema.json');
  const constant = `${schema.title[0].toLowerCase()}${schema.title.slice(1)}Schema`;
  files.set(`${stem}.code.ts`, validatorModule(name));
  files.set(
    `${stem}.ts`,
    `import { validate } from './${stem}.code.ts';
import type { ${schema.title}, Validator } from './types.ts';
export const validate${schema.title} = validate as unknown as Validator<${schema.title}>;\n`,
  );
  files.set(`${stem}.schema.ts`, `export const ${constant} = ${JSON.stringify(schema)} as const;\n`);
  index.push(`export * from './${stem}.ts';`, `export * from './${stem}.schema.ts';`);
}

const everySchema = { properties: Object.fromEntries(schemas.map(({ name }) => [name, { $ref: name }])) };
const types = await compile(everySchema, 'EverySchema', {
  cwd: folder,
  additionalProperties: false,
  ignoreMinAndMaxItems: true,
  format: false,
  bannerComment: `import type { ErrorObject } from 'ajv';
export type SchemaError = ErrorObject;
export interface Validator<T> { (value: unknown): value is T; errors?: SchemaError[] | null }
export type Json = null | boolean | number | string | Json[] | JsonObject;
export interface JsonObject { [key: string]: Json }`,
});
files.set('types.ts', types).set('index.ts', `${index.join('\n')}\n`);

// Unchanged files keep their time stamps, so that `tsc -b` stays incremental.
mkdirSync(output, { recursive: true });
for (const name of readdirSync(output)) if (!files.has(name)) rmSync(join(output, name));
for (const [name, text] of files) {
  const path = join(output, name);
  if (!existsSync(path) || readFileSync(path, 'utf8') !== text) writeFileSync(path, text);
}

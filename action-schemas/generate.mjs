// Turns every *.schema.json here into a type, a standalone validator and a constant, all named after its title.
// Validators are compiled now because compiling them at start-up would double each action's start time.
import { createHash } from 'node:crypto';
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

const DECLARATION = /(?=const (?:schema|pattern|func|wrapper)\d+ = |function validate\d+\()/;
const DECLARED_NAME = /\b(?:schema|pattern|func|wrapper|validate)\d+\b/g;

/** Ajv's ES module output still calls require() for its helpers, which are CommonJS. */
function withImportedHelpers(code) {
  const imports = new Map();
  const body = code.replace(/require\("(.+?)"\)\.default/g, (_, path) => {
    if (!imports.has(path)) imports.set(path, `helper${imports.size}`);
    return `(${imports.get(path)}.default ?? ${imports.get(path)})`;
  });
  return [...imports].map(([path, local]) => `import ${local} from '${path}.js';\n`).join('') + body;
}

/**
 * Ajv repeats a definition in the code of every schema that refers to it, under the same name. Here each is written
 * once, in a module with the others that exactly the same schemas need, so a program loads none twice or in vain.
 */
function validatorModules() {
  const declarations = new Map();
  const entries = new Map();
  for (const { name } of schemas) {
    const stem = basename(name, '.schema.json');
    const [head, ...parts] = standaloneCode(ajv, { validate: name }).split(DECLARATION);
    entries.set(stem, head.match(DECLARED_NAME)[0]);
    for (const code of parts) {
      const [declared] = code.match(DECLARED_NAME);
      declarations.set(declared, { code, users: [...(declarations.get(declared)?.users ?? []), stem] });
    }
  }
  const fileOf = (declared) => {
    const { users } = declarations.get(declared);
    const hash = createHash('sha256').update(users.join()).digest('hex').slice(0, 8);
    return `${users.length === 1 ? users[0] : `shared-${hash}`}.code.ts`;
  };
  const bodies = new Map();
  for (const [declared, { code }] of declarations) {
    bodies.set(fileOf(declared), `${bodies.get(fileOf(declared)) ?? ''}export ${code}\n`);
  }
  const modules = [...bodies].map(([file, body]) => {
    const imports = [...new Set(body.match(DECLARED_NAME))]
      .filter((used) => fileOf(used) !== file)
      .map((used) => `import { ${used} } from './${fileOf(used)}';\n`);
    return [file, `// @ts-nocheck\n${imports.join('')}${withImportedHelpers(body)}`];
  });
  const importOf = (stem) =>
    `import { ${entries.get(stem)} as validate } from './${fileOf(entries.get(stem))}';`;
  return { modules, importOf };
}

const { modules, importOf } = validatorModules();
const files = new Map(modules);
const index = [`export type * from './types.ts';`];
for (const { name, schema } of schemas) {
  const stem = basename(name, '.schema.json');
  const constant = `${schema.title[0].toLowerCase()}${schema.title.slice(1)}Schema`;
  files.set(
    `${stem}.ts`,
    `${importOf(stem)}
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

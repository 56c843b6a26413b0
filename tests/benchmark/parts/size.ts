import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { installation } from '../../support/project.ts';
import { MEGABYTE, type Part } from '../results.ts';

export const size: Part = async (results) => {
  const dist = join(installation, 'dist');
  const files = readdirSync(dist, { recursive: true, encoding: 'utf8' }).map((path) =>
    statSync(join(dist, path)),
  );
  const bytes = files.reduce((sum, file) => sum + (file.isFile() ? file.size : 0), 0);
  results.add({ name: '`dist/`', value: bytes / MEGABYTE, unit: ' MB', limit: 8 });
};

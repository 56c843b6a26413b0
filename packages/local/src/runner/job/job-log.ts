import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Annotation, Variables } from '../types.ts';
import { Masks } from './masks.ts';

const MAX_ANNOTATIONS = 50;

/** A job's log file. Nothing reaches it unmasked. */
export class JobLog {
  readonly masks = new Masks();
  readonly annotations: Annotation[] = [];

  constructor(
    readonly file: string,
    private readonly onLine: (line: string) => void,
  ) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, '');
  }

  write(text: string): void {
    const masked = this.masks.hide(text);
    appendFileSync(this.file, `${masked}\n`);
    for (const line of masked.split('\n')) this.onLine(line);
  }

  annotate(level: Annotation['level'], message: string): void {
    if (this.annotations.length < MAX_ANNOTATIONS) {
      this.annotations.push({ level, message: this.masks.hide(message) });
    }
    this.write(`##[${level}]${message}`);
  }

  /** The group that opens each step, which shows every value that the step is given. */
  heading(title: string, lines: string[], sections: Record<string, Variables>): void {
    const values = Object.entries(sections).flatMap(([section, variables]) => {
      const entries = Object.entries(variables).filter(([, value]) => section === 'env' || value !== '');
      return entries.length > 0
        ? [`${section}:`, ...entries.map(([name, value]) => `  ${name}: ${value}`)]
        : [];
    });
    this.write([`##[group]${title}`, ...lines, ...values, '##[endgroup]'].join('\n'));
  }
}

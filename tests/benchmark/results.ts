import type { Sample } from './meter.ts';

/** A figure, which meets its target when it is at most `limit`. */
export interface Measure {
  name: string;
  value: number;
  unit?: string;
  limit?: number;
  /** Counted from gh-aw's source, its compiled workflows and public ledgers. It was not run. */
  ghAw?: string;
}

export class Results {
  readonly measures: Measure[] = [];
  /** By the title of the queue that they were taken on. */
  readonly samples = new Map<string, Sample[]>();

  add(...measures: Measure[]): void {
    this.measures.push(...measures);
  }
}

export type Part = (results: Results) => Promise<void>;

export const MEGABYTE = 1e6;

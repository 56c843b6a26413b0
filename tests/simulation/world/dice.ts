import { createHash } from 'node:crypto';

/** The seed's one source of chance (sfc32). It is also the operations' `Random` port. */
export class Dice {
  private readonly state: Int32Array;

  constructor(seed: number) {
    const bytes = createHash('sha256').update(String(seed)).digest();
    this.state = Int32Array.from([0, 4, 8, 12], (offset) => bytes.readInt32LE(offset));
  }

  fraction(): number {
    const { state } = this;
    const output = state[0] + state[1] + state[3]++;
    state[0] = state[1] ^ (state[1] >>> 9);
    state[1] = state[2] + (state[2] << 3);
    state[2] = ((state[2] << 21) | (state[2] >>> 11)) + output;
    return (output >>> 0) / 2 ** 32;
  }

  hex(digits: number): string {
    let text = '';
    while (text.length < digits) text += this.between(0, 0xffffff).toString(16).padStart(6, '0');
    return text.slice(0, digits);
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** Both ends are included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)];
  }
}

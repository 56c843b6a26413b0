/** The account's limit on simultaneous jobs. Jobs get a slot in the order that they asked. */
export class Slots {
  private readonly waiting = new Set<() => void>();

  constructor(private free: number) {}

  /** Rejects if `signal` aborts first. */
  async take(signal: AbortSignal): Promise<void> {
    if (this.free > 0) return void this.free--;
    await new Promise<void>((resolve, reject) => {
      this.waiting.add(resolve);
      signal.addEventListener('abort', () => {
        if (this.waiting.delete(resolve)) reject(new Error('The job was cancelled while it waited.'));
      });
    });
  }

  give(): void {
    const [next] = this.waiting;
    if (!next) return void this.free++;
    this.waiting.delete(next);
    next();
  }
}

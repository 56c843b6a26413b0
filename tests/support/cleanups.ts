const cleanups: (() => unknown)[] = [];

/** Runs `cleanup` after the file's last test, before those that were registered earlier. */
export function afterTests(cleanup: () => unknown): void {
  cleanups.push(cleanup);
}

/** Jest calls this at the end of each file. The benchmark, which runs outside jest, calls it itself. */
export async function cleanUp(): Promise<void> {
  const failures = [];
  for (const cleanup of cleanups.splice(0).reverse()) {
    try {
      await cleanup();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}

/** `installation` is the folder that holds `actions/`, `bin/` and `dist/`. */
export async function main(installation: string): Promise<void> {
  const args = process.argv.slice(2);
  const { runProgram } = await import('./program.ts');
  await runProgram(installation, args);
}

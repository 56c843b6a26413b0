import { execFile } from 'node:child_process';

const TIMEOUT_MS = 30_000;

export interface Place {
  env: NodeJS.ProcessEnv;
  cwd: string;
}

/** What a program prints, or nothing when it is missing, fails or prints nothing. */
export function ask(
  program: 'git' | 'gh',
  args: readonly string[],
  place: Place,
): Promise<string | undefined> {
  return new Promise((resolve) => {
    execFile(program, args, { ...place, timeout: TIMEOUT_MS }, (error, stdout) => {
      resolve(error ? undefined : stdout.trim() || undefined);
    });
  });
}

/** A variable that is empty counts as unset, as it does for `gh`. */
export function variable(env: NodeJS.ProcessEnv, name: string): string | undefined {
  return env[name]?.trim() || undefined;
}

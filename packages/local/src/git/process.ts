import { execFile } from 'node:child_process';
import { devNull } from 'node:os';

export interface GitOptions {
  input?: Buffer | string;
  env?: NodeJS.ProcessEnv;
}

/** Git ran, and ended with a status other than 0. */
export class GitFailure extends Error {}

/** The server's Git sees nothing of the user's: no configuration, hooks, credentials or `GIT_DIR`. */
export function isolatedGitEnvironment(path: string | undefined): NodeJS.ProcessEnv {
  return { PATH: path, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: '1', LC_ALL: 'C' };
}

/** Runs Git with exactly the given environment, and returns its standard output. */
export function runGit(cwd: string, args: readonly string[], { input, env }: GitOptions): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const options = { cwd, env, encoding: 'buffer', maxBuffer: Infinity } as const;
    const child = execFile('git', args, options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (typeof error.code === 'number')
        reject(new GitFailure(stderr.toString().trim() || error.message));
      else reject(new Error(`Git could not run: ${error.message}`, { cause: error }));
    });
    // Git may end without reading its input, and its status then says why.
    child.stdin?.on('error', () => undefined).end(input);
  });
}

/** The result, or nothing when Git's answer is no. */
export async function unlessRefused<T>(command: Promise<T>): Promise<T | undefined> {
  try {
    return await command;
  } catch (error) {
    if (error instanceof GitFailure) return undefined;
    throw error;
  }
}

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { installation, runProcess, temporaryFolder, testEnvironment } from '../support/project.ts';

/** Runs `npm start` as a user in `cwd` would, and gives access to what the local GitHub held at the end. */
export async function npmStart(args: string[], cwd = installation) {
  const state = join(temporaryFolder(), 'state');
  const command = ['npm', '--prefix', installation, '--silent', 'start', '--', '--state', state, ...args];
  const env = { ...testEnvironment(), npm_config_update_notifier: 'false' };
  return {
    ...(await runProcess(command, { cwd, env })),
    git: (...words: string[]) =>
      execFileSync('git', words, { cwd: join(state, 'repo.git'), env, encoding: 'utf8' }),
    world: () => JSON.parse(readFileSync(join(state, 'state.json'), 'utf8')).state,
  };
}

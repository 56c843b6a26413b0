import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Random } from '@work-queue/ledger';
import { isolatedGitEnvironment } from './git/process.ts';
import { BareRepository } from './git/repository.ts';
import { listenOnLoopback, relay } from './loopback.ts';
import { Traffic } from './traffic.ts';
import { mintUserToken } from './world/credentials.ts';
import { initialState, type RepositorySettings } from './world/state.ts';
import { fullName, htmlUrl, type World } from './world/world.ts';

export interface LocalGitHubOptions {
  /** Where everything is kept. The bare repository is `repo.git` in it. */
  directory: string;
  settings?: Partial<RepositorySettings>;
}

export interface LocalGitHub {
  world: World;
  traffic: Traffic;
  serverUrl: string;
  apiUrl: string;
  /** `owner/name`. */
  repository: string;
  cloneUrl: string;
  /** The bare repository's folder. */
  gitDirectory: string;
  /** An administrator's. */
  token: string;
  close(): Promise<void>;
}

const systemRandom: Random = {
  hex: (digits) => randomBytes(digits).toString('hex').slice(0, digits),
  fraction: () => Math.random(),
};

export async function startLocalGitHub(options: LocalGitHubOptions): Promise<LocalGitHub> {
  const state = initialState(Date.now(), systemRandom, options.settings);
  const repository = await BareRepository.open(
    join(options.directory, 'repo.git'),
    state.repository.defaultBranch,
    isolatedGitEnvironment(process.env.PATH),
  );
  const listener = await listenOnLoopback();
  const urls = {
    server: `http://github.localhost:${listener.port}`,
    api: `http://127.0.0.1:${listener.port}`,
  };
  const world: World = { state, clock: Date, random: systemRandom, repository, urls };
  const traffic = new Traffic(world, repository);
  listener.serve((incoming, response) => {
    relay(incoming, response, (request) => traffic.handle(request)).catch((error: unknown) => {
      response.writeHead(500).end(String(error));
    });
  });
  return {
    world,
    traffic,
    serverUrl: urls.server,
    apiUrl: urls.api,
    repository: fullName(world),
    cloneUrl: htmlUrl(world, '.git'),
    gitDirectory: repository.directory,
    token: mintUserToken(world, 'admin'),
    close: () => listener.close(),
  };
}

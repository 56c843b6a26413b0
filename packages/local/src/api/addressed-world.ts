import type { HttpRequest } from '../http.ts';
import type { Credential } from '../world/credentials.ts';
import { neighbourWorld } from '../world/neighbours.ts';
import type { World } from '../world/world.ts';
import { ApiError, notFound, unsupported } from './route.ts';

const WITHOUT_GIT = /^(GET |\w+ \/(issues|labels)(\/.*)?|GET \/pulls|(GET|PATCH) \/pulls\/\d+)$/;

/** The world of the repository that the request names. */
export function addressedWorld(world: World, { method, url }: HttpRequest, credential: Credential): World {
  const [, address = '', rest = ''] =
    /^\/(repos\/[^/]+\/[^/]+|repositories\/\d+)(.*)$/.exec(url.pathname) ?? [];
  const neighbour = world.state.neighbours.find(({ id, owner, name }) =>
    [`repositories/${id}`, `repos/${owner}/${name}`.toLowerCase()].includes(address.toLowerCase()),
  );
  if (!neighbour) return world;
  if (credential.kind === 'job') {
    if (!neighbour.isPublic) throw notFound();
    if (method !== 'GET') throw new ApiError(403, 'Resource not accessible by integration');
  }
  if (!WITHOUT_GIT.test(`${method} ${rest}`)) throw unsupported(`${method} ${rest} in a second repository`);
  return neighbourWorld(world, neighbour);
}

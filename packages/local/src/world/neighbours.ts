import type { RepositorySettings } from './state.ts';
import { nextId, type World } from './world.ts';

/** Another repository on the same server. It has Issues and pull requests, but no Git data and no Actions. */
export interface Neighbour extends RepositorySettings {
  /** A job's token can read a public one, and can't see a private one. */
  isPublic: boolean;
}

/** The same world with `neighbour` as its repository, so that one set of routes serves both. */
export function neighbourWorld(world: World, neighbour: Neighbour): World {
  const state = new Proxy(world.state, {
    get: (shared, key): unknown => (key === 'repository' ? neighbour : Reflect.get(shared, key)),
  });
  return { ...world, state };
}

export function isNeighbour({ state }: World): boolean {
  return state.neighbours.some(({ id }) => id === state.repository.id);
}

/** Adds the repository `owner/name`. Give the result to the functions that open, close or transfer Issues. */
export function addNeighbour(world: World, fullName: string, { isPublic = true } = {}): World {
  const [owner = '', name = ''] = fullName.split('/');
  const neighbour = { ...world.state.repository, id: nextId(world), owner, name, rulesets: [], isPublic };
  world.state.neighbours.push(neighbour);
  return neighbourWorld(world, neighbour);
}

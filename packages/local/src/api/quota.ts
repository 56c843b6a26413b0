import type { Credential } from '../world/credentials.ts';
import { now, type World } from '../world/world.ts';

const WINDOW_MS = 3_600_000;

export type Resource = 'core' | 'graphql';

export interface Quota {
  limit: number;
  used: number;
  remaining: number;
  /** Unix seconds. */
  reset: number;
}

/** The hour that starts with an account's first request. */
function currentWindow(
  world: World,
  { login }: Credential,
  resource: Resource,
): { used: number; resetsAt: number } {
  const key = `${resource} ${login}`;
  const window = world.state.quotaWindows[key];
  if (window && now(world) < window.resetsAt) return window;
  const fresh = { used: 0, resetsAt: now(world) + WINDOW_MS };
  world.state.quotaWindows[key] = fresh;
  return fresh;
}

export function quotaOf(world: World, credential: Credential, resource: Resource): Quota {
  const limit = world.state.repository.hourlyQuota[credential.kind];
  const { used, resetsAt } = currentWindow(world, credential, resource);
  return { limit, used, remaining: Math.max(0, limit - used), reset: Math.ceil(resetsAt / 1000) };
}

export function spendQuota(world: World, credential: Credential, resource: Resource, calls: number): void {
  currentWindow(world, credential, resource).used += calls;
}

export function quotaHeaders(quota: Quota, resource: Resource): Record<string, string> {
  return Object.fromEntries(
    Object.entries({ ...quota, resource }).map(([name, value]) => [`x-ratelimit-${name}`, String(value)]),
  );
}

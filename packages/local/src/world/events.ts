import type { RefChange } from '../git/repository.ts';
import type { Credential } from './credentials.ts';
import type { World } from './world.ts';

/**
 * Tells workflows about something that `credential` did. `payload` is the webhook's, without `repository`
 * and `sender`.
 */
export function emitEvent(
  ...event: [world: World, credential: Credential, name: string, payload: Record<string, unknown>]
): Promise<void> {
  void event;
  return Promise.resolve();
}

export function emitPush(world: World, credential: Credential, change: RefChange): Promise<void> {
  return emitEvent(world, credential, 'push', { ...change });
}

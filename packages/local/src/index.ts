export { apiFetch } from './api/fetch.ts';
export type { Ruleset } from './git/ref-rules.ts';
export type { RefChange, Repository } from './git/repository.ts';
export * from './server.ts';
export type { Counts, Exchange, Interceptor } from './traffic.ts';
export * from './world/credentials.ts';
export * from './world/state.ts';
export * from './world/world.ts';

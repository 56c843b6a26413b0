export type { Artifact } from './artifacts.ts';
export type { CacheEntry } from './caches.ts';
export { ResultsService, type ResultsOptions } from './results-service.ts';
export type { JobIdentity } from './runtime-tokens.ts';

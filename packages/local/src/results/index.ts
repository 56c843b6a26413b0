export type { Artifact } from './artifacts.ts';
export { ResultsService, type ResultsOptions } from './results-service.ts';
export type { JobIdentity } from './runtime-tokens.ts';

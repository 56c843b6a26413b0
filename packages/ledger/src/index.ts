export * from './digest.ts';
export * from './errors.ts';
export * from './input/parse-json.ts';
export * from './input/validated.ts';
export type * from './ports.ts';
export * from './text.ts';
export * from './input/settings.ts';
export * from './limits.ts';

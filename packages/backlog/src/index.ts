export * from './batch/describe.ts';
export * from './batch/loop.ts';
export * from './batch/open-store.ts';
export * from './batch/results.ts';
export * from './batch/store.ts';

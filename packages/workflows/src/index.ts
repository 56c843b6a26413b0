export * from './compiler/compile-folder.ts';
export * from './contract.ts';
export { parseActionSource } from './emit/action-source.ts';
export { STARTER_PRODUCER } from './emit/starters.ts';
export * from './repository/checkout.ts';
export * from './repository/commands.ts';
export * from './repository/vendor.ts';

export { findCredential } from './credentials.ts';
export * from './diagnostics.ts';
export * from './markers.ts';
export * from './redactor.ts';
export * from './safe-text.ts';

import { createHash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** The first `digits` hex digits of the SHA-256 of `text`. */
export function hashText(text: string, digits = 64): string {
  return createHash('sha256').update(text).digest('hex').slice(0, digits);
}

/** A hash of a JSON value that ignores key order. */
export function digestOf(value: object, digits = 64): string {
  return hashText(stringify(value), digits);
}

/** The ID that Git gives a file with this content. */
export function blobId(content: string | Buffer): string {
  return createHash('sha1')
    .update(`blob ${Buffer.byteLength(content)}\0`)
    .update(content)
    .digest('hex');
}

/** Whether `text` is the full ID of a Git commit, tree or blob. */
export function isObjectId(text: string): boolean {
  return /^[0-9a-f]{40}$/.test(text);
}

export function jsonBytes(value: object | string | number | boolean | null): number {
  return Buffer.byteLength(JSON.stringify(value));
}

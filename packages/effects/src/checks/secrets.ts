import { findCredential } from '../credentials.ts';
import type { Redactor } from '../redactor.ts';
import { refuse } from './refusal.ts';

export const HOLDS_SECRET = 'output_holds_secret';

/** A file as text to search. Without its zero bytes, UTF-16 reads as ASCII. */
export function searchableText(bytes: Buffer): string {
  return bytes.toString().replaceAll('\0', '');
}

/** For content that redaction would corrupt: it is refused, and never altered. */
export function refuseSecret(text: string, where: string, redactor: Redactor): void {
  if (redactor.text(text) === text) return;
  const kind = findCredential(text) ?? 'a configured value';
  refuse(`${where} holds a secret (${kind}); remove it.`, HOLDS_SECRET);
}

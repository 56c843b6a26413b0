import { findCredential } from '../credentials.ts';
import type { Redactor } from '../redactor.ts';
import { refuse } from './refusal.ts';

/** For content that redaction would corrupt: it is refused, and never altered. */
export function refuseSecret(text: string, where: string, redactor: Redactor): void {
  if (redactor.text(text) === text) return;
  const kind = findCredential(text) ?? 'a configured value';
  refuse(`${where} holds a secret (${kind}); remove it.`, 'output_holds_secret');
}

import type { Json } from '@work-queue/schemas';
import { credentialSpans } from './credentials.ts';

const REDACTED = '[REDACTED]';
/** A shorter value, such as the "{" line of a JSON key file, would wipe out ordinary text. */
const MIN_SECRET_LENGTH = 4;
const MIN_ENCODED_LENGTH = 8;

export interface Redactor {
  text(text: string): string;
  /** A copy of a JSON value with its keys and strings redacted. */
  json<T>(value: T): T;
}

/** Hides `secrets`, each of their lines, their Base64, URL and JSON encodings, and any recognisable credential. */
export function createRedactor(secrets: readonly string[]): Redactor {
  const values = secrets
    .flatMap((secret) => [secret, ...secret.split(/[\r\n]+/)])
    .map((value) => value.trim())
    .filter((value) => value.length >= MIN_SECRET_LENGTH);
  const forms = [...new Set(values.flatMap(formsOf))];

  // Every span is found before any is replaced, so that secrets which overlap leave nothing of each other.
  function text(input: string): string {
    const spans = credentialSpans(input);
    for (const form of forms) {
      for (let at = input.indexOf(form); at !== -1; at = input.indexOf(form, at + 1)) {
        spans.push([at, at + form.length]);
      }
    }
    let output = '';
    let position = 0;
    for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
      if (start >= position) output += input.slice(position, start) + REDACTED;
      position = Math.max(position, end);
    }
    return output + input.slice(position);
  }

  function walk(value: Json): Json {
    if (typeof value === 'string') return text(value);
    if (typeof value === 'number') return forms.includes(String(value)) ? REDACTED : value;
    if (Array.isArray(value)) return value.map(walk);
    if (value === null || typeof value !== 'object') return value;
    return Object.fromEntries(Object.entries(value).map(([key, member]) => [text(key), walk(member)]));
  }

  return { text, json: <T>(value: T) => walk(value as Json) as T };
}

function formsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const base64 = [bytes.toString('base64'), ...[0, 1, 2].map((shift) => embeddedBase64(bytes, shift))];
  return [
    secret,
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(bytes.toString()),
    new URLSearchParams({ '': secret }).toString().slice(1),
    ...base64
      .filter((form) => form.length >= MIN_ENCODED_LENGTH)
      .flatMap((form) => [form, form.replaceAll('+', '-').replaceAll('/', '_')]),
  ];
}

/** The Base64 digits that depend on `bytes` alone, when they start `shift` bytes into a group of three. */
function embeddedBase64(bytes: Buffer, shift: number): string {
  const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString('base64');
  return encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
}

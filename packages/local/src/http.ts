import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';

/** A request, whether it came over a socket or from memory. Header names are in lower case. */
export interface HttpRequest {
  method: string;
  url: URL;
  headers: Readonly<Record<string, string | undefined>>;
  body: Buffer;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string>;
  body: Buffer | Readable;
}

export async function bytesOf({ body }: HttpReply): Promise<Buffer> {
  return Buffer.isBuffer(body) ? body : buffer(body);
}

export function textReply(status: number, text: string, headers: Record<string, string> = {}): HttpReply {
  return { status, headers: { 'content-type': 'text/plain', ...headers }, body: Buffer.from(`${text}\n`) };
}

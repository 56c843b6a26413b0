import { bytesOf } from '../http.ts';
import type { World } from '../world/world.ts';
import { serveApi } from './serve.ts';

/** The REST API as a `fetch` that opens no socket and follows no redirect. */
export function apiFetch(world: World): typeof fetch {
  return async (input, init) => {
    const request = new Request(input, init);
    const reply = await serveApi(world, {
      method: request.method,
      url: new URL(request.url),
      headers: { 'user-agent': 'node', ...Object.fromEntries(request.headers) },
      body: Buffer.from(await request.arrayBuffer()),
    });
    const bytes = await bytesOf(reply);
    const response = new Response(bytes.length > 0 ? bytes : null, {
      status: reply.status,
      headers: reply.headers,
    });
    return Object.defineProperty(response, 'url', { value: request.url });
  };
}

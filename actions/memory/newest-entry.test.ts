import { once } from 'node:events';
import { createServer, get } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, test } from '@jest/globals';
import { restoreNewest } from './newest-entry.ts';

/** A restore that reports a miss, as the library does, whatever the service says. No status drops the connection. */
async function missWith(status?: number) {
  const server = createServer((_, reply) => (status ? reply.writeHead(status).end() : reply.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const ask = () =>
    once(get({ host: '127.0.0.1', port }), 'response').then(
      () => undefined,
      () => undefined,
    );
  return restoreNewest(ask).finally(() => server.close().closeAllConnections());
}

test('an entry that cannot be downloaded is not taken for one that was evicted', async () => {
  expect(await restoreNewest(async () => 'key')).toBe(true);
  const listedOnly = restoreNewest(async ({ lookupOnly }) => (lookupOnly ? 'key' : undefined));
  await expect(listedOnly).rejects.toThrow('gh cache delete key');
});

test('a miss counts only if the service answered', async () => {
  expect([await missWith(200), await missWith(204)]).toEqual([false, false]);
  await expect(missWith(503)).rejects.toThrow('gave status 503');
  await expect(missWith()).rejects.toThrow('gave no answer');
});

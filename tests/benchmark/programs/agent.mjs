// Stands for a model: starts the job's MCP server, and times one call of each tool that it lists.
import { appendFileSync } from 'node:fs';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

/** In the order of the calls. The Claim fails for good, which gives `retry` something to do. */
const CALLS = {
  work_queue_read: {},
  work_queue_explain: {},
  work_queue_submit: { nodes: [{ payload: { effect_contract: { kind: 'none' } } }] },
  work_queue_dispatch_next: {},
  noop: { message: 'Nothing to do.' },
  work_queue_claim_finish: { outcome: 'cancelled', reason: 'benchmark', permanent: true },
};

async function timed(name, action) {
  const start = performance.now();
  const result = await action();
  if (result?.isError) throw new Error(`${name}: ${JSON.stringify(result.content)}`);
  const sample = { name: `MCP ${name}`, wallMs: performance.now() - start };
  appendFileSync(process.env.BENCH_LOG, `${JSON.stringify(sample)}\n`);
}

const client = new Client({ name: 'benchmark', version: '1' });
const server = new StdioClientTransport({ command: 'work-queue', args: ['mcp'], env: process.env });
await timed('start', () => client.connect(server));
const offered = new Set((await client.listTools()).tools.map(({ name }) => name));
for (const [name, input] of Object.entries(CALLS)) {
  if (offered.has(name)) await timed(name, () => client.callTool({ name, arguments: input }));
}
await client.close();

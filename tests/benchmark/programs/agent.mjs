// Stands for a model: starts the job's MCP server, and times each planned call of a tool that it lists.
import { appendFileSync, readFileSync } from 'node:fs';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

const { BENCH_LOG } = process.env;

async function timed(name, action) {
  const start = performance.now();
  const result = await action();
  const wallMs = performance.now() - start;
  if (result?.isError) throw new Error(`${name}: ${JSON.stringify(result.content)}`);
  const sample = { name: `MCP ${name}`, wallMs, tools: result?.tools?.map((tool) => tool.name) };
  appendFileSync(BENCH_LOG, `${JSON.stringify(sample)}\n`);
  return sample;
}

const client = new Client({ name: 'benchmark', version: '1' });
const server = new StdioClientTransport({ command: 'work-queue', args: ['mcp'], env: process.env });
await timed('start', () => client.connect(server));
const { tools } = await timed('list', () => client.listTools());
for (const [name, input] of JSON.parse(readFileSync(`${BENCH_LOG}.calls`, 'utf8'))) {
  if (tools.includes(name)) await timed(name, () => client.callTool({ name, arguments: input }));
}
await client.close();

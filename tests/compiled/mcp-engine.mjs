// Takes the model's place. It does what the walkthrough's two prompts ask, as a client of the official MCP SDK.
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

const prompt = await text(process.stdin);
const { mcpServers } = JSON.parse(readFileSync(process.env.WORK_QUEUE_MCP_CONFIG, 'utf8'));
const client = new Client({ name: 'engine', version: '1' });
// The server gets the variables that its entry lists, and a few such as PATH.
await client.connect(new StdioClientTransport(mcpServers['work-queue']));

async function call(name, input = {}) {
  const { isError, content } = await client.callTool({ name, arguments: input });
  if (isError) throw new Error(content[0].text);
  return JSON.parse(content[0].text);
}

const { tools } = await client.listTools();
if (tools.some(({ name }) => name === 'work_queue_dispatch_next')) {
  await call('work_queue_dispatch_next', JSON.parse(/^\{.*\}$/m.exec(prompt)[0]));
} else {
  for (const { handle: claim_handle, work } of (await call('work_queue_read')).claims) {
    const finding = /install/i.test(readFileSync('README.md', 'utf8')) ? 'It does' : 'It does not';
    await call('noop', { claim_handle, message: `${work.task} ${finding}` });
    await call('work_queue_claim_finish', { claim_handle, outcome: 'completed' });
  }
}
await client.close();

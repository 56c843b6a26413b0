import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import {
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
} from '@modelcontextprotocol/sdk/types.js';
import type { Json } from '@work-queue/schemas';
import { describeTools } from './catalog.ts';
import type { Job } from './job.ts';
import { jsonLine, refusalOf } from './output.ts';
import { callTool, EXPLAIN_TOOL, READ_TOOL } from './tools.ts';

/** Serves the job's tools until standard input ends. */
export async function serveMcp(job: Job, version: string): Promise<void> {
  // The SDK's higher-level server wants Zod schemas, and ours are JSON Schemas.
  const server = new Server({ name: 'work-queue', version }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: describeTools(job).map((tool) => ({
      ...tool,
      annotations: { readOnlyHint: [READ_TOOL, EXPLAIN_TOOL].includes(tool.name), openWorldHint: false },
    })),
  }));

  // Calls that a client sends together take effect in its order, so that a finish doesn't overtake its outputs.
  let previous: Promise<unknown> = Promise.resolve();
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
    const result = previous.then(() => resultOf(job, params.name, (params.arguments ?? {}) as Json));
    previous = result;
    return result;
  });
  await server.connect(new StdioServerTransport());
}

async function resultOf(job: Job, name: string, args: Json): Promise<CallToolResult> {
  const asContent = (value: object): CallToolResult['content'] => [
    { type: 'text', text: jsonLine(value).trimEnd() },
  ];
  try {
    return { content: asContent(await callTool(job, name, args)) };
  } catch (error) {
    return { isError: true, content: asContent({ error: refusalOf(error, job.surroundings.redactor) }) };
  }
}

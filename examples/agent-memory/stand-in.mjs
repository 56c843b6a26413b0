// Stands in for the model under `work-queue local --engine`. It does by rote what the two prompts ask, over MCP.
import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const config = JSON.parse(readFileSync(process.env.WORK_QUEUE_MCP_CONFIG, 'utf8'));
const { command, args, env } = config.mcpServers['work-queue'];
const server = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['pipe', 'pipe', 'inherit'] });
const replies = createInterface(server.stdout)[Symbol.asyncIterator]();
const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
let lastId = 0;

async function request(method, params) {
  send({ id: ++lastId, method, params });
  const { result, error } = JSON.parse((await replies.next()).value);
  if (error || result.isError) throw new Error(error?.message ?? result.content[0].text);
  return result;
}

const call = async (name, input) =>
  JSON.parse((await request('tools/call', { name, arguments: input })).content[0].text);

async function dispatch() {
  const listing = execFileSync('git', ['ls-files', '-z', '--', `${process.env.SUBJECT_FOLDER}/*.md`]);
  const paths = listing.toString().split('\0').filter(Boolean).slice(0, 8);
  if (paths.length === 0) throw new Error('There is no Markdown file to take notes on.');
  const effect_contract = { version: 1, outputs: [{ type: 'save_notes', min: 1, max: 1 }] };
  await call('work_queue_submit', { nodes: paths.map((path) => ({ payload: { path, effect_contract } })) });
  await call('work_queue_dispatch_next', { pool: 'default', max_claims: 8, max_dispatches: 2 });
}

async function takeNotes({ handle: claim_handle, work: { path } }) {
  const lines = readFileSync(path, 'utf8').match(/\S.{0,199}/g) ?? [];
  const memory = {
    path,
    summary: lines.find((line) => /^\p{L}/u.test(line)) ?? 'The page has no prose.',
    gaps: lines.filter((line) => line.includes('TODO')).slice(0, 10),
  };
  await call('save_notes', { claim_handle, memory });
  await call('work_queue_claim_finish', { claim_handle, outcome: 'completed' });
}

const clientInfo = { name: 'stand-in', version: '1' };
await request('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
send({ method: 'notifications/initialized' });

const { role, claims } = await call('work_queue_read', {});
if (role === 'dispatcher') await dispatch();
else for (const claim of claims) await takeNotes(claim);
server.stdin.end();

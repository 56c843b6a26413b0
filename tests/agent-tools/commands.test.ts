import fs from 'node:fs';
import { expect, test } from '@jest/globals';
import { MAX_INTENTS } from '@work-queue/effects';
import { READ_ONLY, startJob, writing } from './job.ts';

const FINISH = 'work_queue_claim_finish';
const MEMORY = { name: 'remember', path: 'notes.json', schema: { type: 'object' } };

function expectRefusal({ status, stdout, stderr }, text: string) {
  expect({ status, stdout, stderr }).toEqual({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining(text),
  });
  expect(stderr).not.toMatch(/^\s+at /m);
}

test('takes its JSON as an argument or from standard input, as people save it', async () => {
  const job = startJob();
  const answers = [
    await job.call('noop', { message: 'é' }),
    await job.run(['noop', '-'], { input: '\ufeff{\r\n"message": "é"\r\n}\r\n' }),
    await job.run(['noop'], { input: '{"message":"é"}' }),
  ];
  expect(job.calls()).toEqual(Array(3).fill(['h1', 'noop', { message: 'é' }]));
  expect(answers.map((answer) => answer.json())).toEqual(
    job.intents().map(({ id }) => ({ intent_id: id, status: 'staged' })),
  );
});

test('a bad call says how to correct it and stages nothing', async () => {
  const job = startJob();
  const cases: [string[], string, object?][] = [
    [['noop', '{"message":'], 'line 1, column 12'],
    [['noop', '[]'], 'must be one JSON object'],
    [['noop', '{"message":', 'x}'], 'single quotes'],
    [['work_queue_claim_finsh', '{}'], `Did you mean "${FINISH}"?`],
    [['create_issue', '{"title":"x"}'], 'has no tool "create_issue"'],
    [['noop', '{}'], 'only inside a job', { WORK_QUEUE_DIR: undefined }],
    [['noop', '{}'], 'there is no such file', { WORK_QUEUE_DIR: job.workspace }],
  ];
  await Promise.all(
    cases.map(async ([args, text, env]) => expectRefusal(await job.run(args, { env }), text)),
  );
  for (const args of [
    ['noop', '{}', '--json'],
    ['--json', 'noop', '{}'],
  ]) {
    expect((await job.run(args)).json()).toEqual({
      error: { code: 'output_invalid', message: expect.stringContaining('message is missing') },
    });
  }
  expect(job.calls()).toEqual([]);
});

test('parallel calls cannot pass a limit together', async () => {
  const job = startJob({
    safeOutputs: { 'create-issue': { max: 5 } },
    assigned: [writing({ create_issue: [0, 2] })],
  });
  const answers = await Promise.all(
    [1, 2, 3, 4, 5, 6].map((n) => job.call('create_issue', { title: `Issue ${n}` })),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([0, 0, 1, 1, 1, 1]);
  expect(job.calls()).toHaveLength(2);
});

test('a full file refuses an output, still takes a finish, and loses only a torn line', async () => {
  const job = startJob({ assigned: [READ_ONLY, READ_ONLY] });
  const line = `{"claim_handle":"h2","tool":"noop","id":"${'0'.repeat(16)}","args":{"message":"x"}}\n`;
  fs.writeFileSync(job.intentsFile, line.repeat(MAX_INTENTS - 16) + line.slice(0, 30));
  expectRefusal(await job.call('noop', { claim_handle: 'h1', message: 'x' }), 'there is no room');
  await job.call(FINISH, { claim_handle: 'h1', outcome: 'completed' });
  expect(job.calls()).toHaveLength(MAX_INTENTS - 15);
  expect(job.calls().at(-1)).toEqual(['h1', FINISH, { outcome: 'completed' }]);
});

test('a secret of the environment is redacted in text, and refused in a file or a memory', async () => {
  const job = startJob({
    safeOutputs: { 'create-pull-request': null, memory: MEMORY },
    assigned: [writing({ create_pull_request: [0, 1], remember: [0, 1] })],
  });
  const secret = 'correct-horse-battery';
  const env = { DEPLOY_TOKEN: secret, MAX_TOKENS: '4096', TOKEN_FILE: 'notes.txt', USE_TOKEN: 'true' };
  job.checkOut();
  job.write('config.txt', `token=${secret}\n`);
  const [note, ...refused] = await Promise.all([
    job.call('noop', { message: `${secret} 4096 notes.txt true` }, { env }),
    job.call('create_pull_request', { title: 'Add config' }, { env }),
    job.call('remember', { memory: { token: secret } }, { env }),
  ]);
  expect(note.json()).toMatchObject({ status: 'staged', redacted: true });
  for (const outcome of refused) expectRefusal(outcome, 'holds a secret');
  expect(job.calls()).toEqual([['h1', 'noop', { message: '[REDACTED] 4096 notes.txt true' }]]);
  expect(job.git('status', '--porcelain')).toBe('?? config.txt\n');
});

test("help lists the role's tools, and a memory tool goes by its own name", async () => {
  const job = startJob({ safeOutputs: { memory: MEMORY }, assigned: [writing({ remember: [1, 1] })] });
  const [list, one] = await Promise.all([
    job.run(['--help']),
    job.run(['remember', '--help']),
    job.call('remember', { memory: { seen: 3 } }),
  ]);
  expect(list.stdout.match(/(?<=^ {2})\w+/gm)).toEqual([
    'work_queue_read',
    'work_queue_explain',
    FINISH,
    'noop',
    'remember',
  ]);
  expect(one.stdout).toContain('"memory"');
  expect(job.calls()).toEqual([['h1', 'remember', { memory: { seen: 3 } }]]);
});

test('nothing from a payload or an argument is printed as a workflow command', async () => {
  const text = 'x\n::error::a ##[error]b \u2028\u009b';
  const job = startJob({ assigned: [{ ...READ_ONLY, text }] });
  const [read, refused] = await Promise.all([
    job.call('work_queue_read', {}),
    job.call('noop', { message: 'x', [text]: 1 }),
  ]);
  expect(read.json().claims[0].work.text).toBe(text);
  expectRefusal(refused, 'is not a known key');
  for (const printed of [read.stdout, refused.stderr])
    expect(printed).not.toMatch(/^\s*::|##\[|[\u2028\u009b]/m);
});

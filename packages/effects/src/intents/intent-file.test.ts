import { expect, test } from '@jest/globals';
import { createRedactor } from '../redactor.ts';
import { file, refusalOf } from '../testing/claims.ts';
import { parseIntents, redactIntents, stagedOutputOf } from './intent-file.ts';

const SECRET = 'correct horse battery';

test.each(['utf8', 'utf16le'] as const)(
  'a file that holds a secret as %s never leaves its job',
  (encoding) => {
    const changes = { files: [file('settings.ini', Buffer.from(`key=${SECRET}`, encoding))] };
    const line = JSON.stringify({ id: '0'.repeat(16), tool: 'create_pull_request', args: {}, changes });
    const [uploaded] = parseIntents(redactIntents(`${line}\n`, createRedactor([SECRET])));
    expect(uploaded).not.toHaveProperty('changes');
    expect(refusalOf(() => stagedOutputOf(uploaded))).toMatch(/^output_holds_secret/);
  },
);

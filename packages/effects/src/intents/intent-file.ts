import { parseJson, QueueError, validated } from '@work-queue/ledger';
import { type Intent, type StagedOutput, validateIntent } from '@work-queue/schemas';
import { HOLDS_SECRET, searchableText } from '../checks/secrets.ts';
import type { Redactor } from '../redactor.ts';

/** The files of `WORK_QUEUE_DIR`. */
export const SNAPSHOT_FILE = 'snapshot.json';
export const INTENTS_FILE = 'intents.jsonl';
export const MAX_INTENTS_BYTES = 64 * 1024 * 1024;
export const MAX_INTENTS = 8192;

/** How the name of an uploaded snapshot starts. The run's attempt follows. */
export const SNAPSHOT_ARTIFACT = 'work-queue-snapshot';

export const SUBMIT_TOOL = 'work_queue_submit';
export const DISPATCH_TOOL = 'work_queue_dispatch_next';

/** A last line with no line end is left out: its job died while writing it, before the tool had answered. */
export function parseIntents(text: string): Intent[] {
  const lines = text.split('\n', MAX_INTENTS + 2).slice(0, -1);
  if (lines.length > MAX_INTENTS) {
    throw new QueueError(
      'invalid_intent',
      `The job staged more than ${MAX_INTENTS} tool calls. Stage fewer.`,
    );
  }
  return lines.map((line, index) => {
    const source = `Staged call ${index + 1}`;
    return validated(validateIntent, parseJson(line, source), 'invalid_intent', source);
  });
}

/** `checkOutputs` checks its shape. */
export function stagedOutputOf({ tool, args, changes, withheld }: Intent): StagedOutput {
  if (withheld) {
    throw new QueueError(
      HOLDS_SECRET,
      'A changed file held a secret of the job, so the changes were not uploaded. Keep secrets out of the workspace.',
    );
  }
  return { ...changes, type: tool, args };
}

/** The intents file as it may leave its job. Text is redacted; files can't be, so those with a secret are withheld. */
export function redactIntents(text: string, redactor: Redactor): string {
  const holdsSecret = (file: unknown): boolean => {
    const { path, content } = (file ?? {}) as Record<string, unknown>;
    const plain = `${String(path)}\n${typeof content === 'string' ? searchableText(Buffer.from(content, 'base64')) : ''}`;
    return redactor.text(plain) !== plain;
  };
  return parseIntents(text)
    .map(({ changes, ...intent }): Intent => {
      const safe = {
        ...intent,
        ...redactor.json({ tool: intent.tool, claim_handle: intent.claim_handle, args: intent.args }),
      };
      return [changes?.files].flat().some(holdsSecret) ? { ...safe, withheld: true } : { ...safe, changes };
    })
    .map((intent) => `${JSON.stringify(intent)}\n`)
    .join('');
}

import { parseJson, QueueError, validated } from '@work-queue/ledger';
import { type Intent, type StagedOutput, validateIntent } from '@work-queue/schemas';

/** The files of `WORK_QUEUE_DIR`. */
export const SNAPSHOT_FILE = 'snapshot.json';
export const INTENTS_FILE = 'intents.jsonl';
export const MAX_INTENTS_BYTES = 64 * 1024 * 1024;
const MAX_INTENTS = 8192;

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
export function stagedOutputOf({ tool, args, changes }: Intent): StagedOutput {
  return { ...changes, type: tool, args };
}

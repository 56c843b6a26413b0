import {
  type Checkpoint,
  type Transaction,
  validateCheckpoint,
  validateTransaction,
} from '@work-queue/schemas';
import { hashText } from '../digest.ts';
import { QueueError } from '../errors.ts';
import { schemaProblem } from '../input/validated.ts';
import { applyTransaction } from '../state/apply.ts';
import { emptyState, ensure, IllegalOperation, type QueueState } from '../state/queue-state.ts';
import { restoreCheckpoint } from './checkpoint.ts';

export const LEDGER_FILE = 'work-queue.jsonl';
export const DEFAULT_BRANCH = 'work-queue';
const FORMAT = { format: 'work-queue', protocol: 3, layout: 1 };
const MAX_HEADER_LENGTH = 1024;
/** Each line after the header ends with a checksum of itself and of the line before it. */
const SEAL = /^,"sum":"([0-9a-f]{12})"\}$/;
const SEAL_LENGTH = ',"sum":"123456789012"}'.length;

/** A replayed ledger, with what is needed to append to it. */
export interface Ledger {
  state: QueueState;
  /** The lines after the header. */
  body: string;
  lastSum: string;
  /** The sequence number that the checkpoint covers; 0 without one. */
  checkpointSeq: number;
}

export function emptyLedger(): Ledger {
  return { state: emptyState(), body: '', lastSum: '', checkpointSeq: 0 };
}

/**
 * Replays a ledger, stopping before transaction `beforeSeq` if that is given. Throws `ledger_unsupported` for a file
 * in another layout, and `ledger_invalid`, with the line, for one that is damaged or holds an illegal history.
 */
export function replay(text: string, beforeSeq = Infinity): Ledger {
  const [header = ''] = text.slice(0, MAX_HEADER_LENGTH).split('\n');
  const last = readHeader(header);
  const lines = text.split('\n').slice(1);
  const ledger = { ...emptyLedger(), body: text.slice(header.length + 1) };
  let lineNumber = lines.length + 1;
  try {
    ensure(lines.pop() === '', 'the line is cut short');
    for (const [index, line] of lines.entries()) {
      lineNumber = index + 2;
      if (ledger.state.seq + 1 >= beforeSeq && index > 0) return ledger;
      replayLine(ledger, line, index === 0, beforeSeq);
    }
    lineNumber = ledger.state.seq > last ? 1 : lines.length + 2;
    if (beforeSeq > last) {
      ensure(
        ledger.state.seq === last,
        `it ends at transaction ${ledger.state.seq}, but its header says ${last}`,
      );
    }
    return ledger;
  } catch (error) {
    if (!(error instanceof IllegalOperation)) throw error;
    throw new QueueError(
      'ledger_invalid',
      `${LEDGER_FILE}, line ${lineNumber}: ${error.message}. The ledger was left as it is. ` +
        "Restore the file from the branch's Git history, or use another queue with --branch.",
    );
  }
}

function readHeader(line: string): number {
  const { last, format, layout } = (parseOrUndefined(line) ?? {}) as Record<string, unknown>;
  if (typeof last === 'number' && last >= 1 && `${line}\n` === headerLine(last)) return last;
  const isNewer = format === FORMAT.format && typeof layout === 'number' && layout > FORMAT.layout;
  throw new QueueError(
    'ledger_unsupported',
    `${LEDGER_FILE}, line 1: ` +
      (isNewer
        ? 'a newer version of work-queue wrote this ledger. It was left as it is. Upgrade, or use another queue with --branch.'
        : 'this is not the header of a work-queue ledger (protocol 3, layout 1). The file was left as it is. ' +
          "Put this queue on another branch with --branch, or the actions' branch input."),
  );
}

function replayLine(ledger: Ledger, line: string, mayBeCheckpoint: boolean, beforeSeq: number): void {
  const parsed = parseOrUndefined(line);
  ensure(parsed && typeof parsed === 'object', 'the line is not a JSON object');
  ledger.lastSum = checksum(ledger.lastSum, line.slice(0, -SEAL_LENGTH));
  const sealed = SEAL.exec(line.slice(-SEAL_LENGTH))?.[1];
  ensure(sealed === ledger.lastSum, 'the checksum does not match, so the line was edited or moved');
  const { sum, ...record } = parsed as Record<string, unknown>;
  if (mayBeCheckpoint && 'checkpoint' in record) {
    const { checkpoint } = record;
    if (!validateCheckpoint(checkpoint)) throw schemaBreach(validateCheckpoint.errors);
    ledger.state = restoreCheckpoint(checkpoint);
    ledger.checkpointSeq = checkpoint.seq;
  } else {
    if (!validateTransaction(record)) throw schemaBreach(validateTransaction.errors);
    if (record.seq < beforeSeq) applyTransaction(ledger.state, record);
  }
}

function schemaBreach(errors: typeof validateTransaction.errors): IllegalOperation {
  return new IllegalOperation(schemaProblem(errors ?? []).message.replace(/\.$/, ''));
}

function parseOrUndefined(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

function checksum(previousSum: string, openLine: string): string {
  return hashText([previousSum, openLine], 12);
}

function sealedLine(previousSum: string, record: object): string {
  const openLine = JSON.stringify(record).slice(0, -1);
  return `${openLine},"sum":"${checksum(previousSum, openLine)}"}\n`;
}

/** The header names the last transaction, so that a file which lost whole lines is noticed too. */
function headerLine(last: number): string {
  return `${JSON.stringify({ ...FORMAT, last })}\n`;
}

export function textWithTransaction({ body, lastSum }: Ledger, transaction: Transaction): string {
  return headerLine(transaction.seq) + body + sealedLine(lastSum, transaction);
}

export function textOfCheckpoint(checkpoint: Checkpoint): string {
  // A line that can't be read back would stop the queue for good.
  if (!validateCheckpoint(checkpoint)) throw schemaBreach(validateCheckpoint.errors);
  return headerLine(checkpoint.seq) + sealedLine('', { checkpoint });
}

import {
  checkJsonLimits,
  digestOf,
  inContext,
  isObject,
  MAX_PAYLOAD_BYTES,
  MAX_VALUE_FILE_BYTES,
  parseJson,
  QueueError,
  quote,
  readGraph,
  validated,
} from '@work-queue/ledger';
import {
  type Dependency,
  type Json,
  type JsonObject,
  type Subject,
  type SubmissionNode,
  validateSubmissionNode,
} from '@work-queue/schemas';
import { readInputFile, sourceName } from './files.ts';
import type { Item } from './items.ts';
import { parseTime } from './times.ts';

/** The fields of a node as flags and action inputs give them. For a graph, they fill in what a node leaves out. */
export interface NodeFields {
  graphId?: string;
  nodeKey?: string;
  pool?: string;
  workerProfile?: string;
  priority?: string;
  fairnessKey?: string;
  /** Each a node key, a full Work ID, or a dependency as JSON. */
  dependsOn?: readonly string[];
  expiresAt?: string;
  notBefore?: string;
  executionRef?: string;
  concurrencyKey?: string;
  dedupKey?: string;
}

export type SharedFields = Omit<SubmissionNode, 'payload'>;

/** The graph of a list whose entries have keys, when none is named. It has to stay the same as the list changes. */
const ITEMS_GRAPH = 'items';

export function sharedFields(fields: NodeFields, now: number): SharedFields {
  const { priority, dependsOn, expiresAt, notBefore } = fields;
  const given = {
    graph_id: fields.graphId,
    node_key: fields.nodeKey,
    pool: fields.pool,
    worker_profile: fields.workerProfile,
    priority: priority !== undefined && /^\d+$/.test(priority) ? Number(priority) : priority,
    fairness_key: fields.fairnessKey,
    depends_on: dependsOn?.length ? dependsOn.map(dependencyOf) : undefined,
    expires_at: expiresAt === undefined ? undefined : parseTime(expiresAt, now, 'expires-at'),
    not_before: notBefore === undefined ? undefined : parseTime(notBefore, now, 'not-before'),
    execution_ref: fields.executionRef,
    concurrency_key: fields.concurrencyKey,
    dedup_key: fields.dedupKey,
  };
  const node = Object.fromEntries(
    Object.entries({ ...given, payload: {} }).filter(([, value]) => value !== undefined),
  );
  const { payload, ...shared } = validated(validateSubmissionNode, node, 'invalid_work', 'The options');
  return shared;
}

function dependencyOf(text: string): Dependency | Json {
  if (text.trimStart().startsWith('{')) return parseJson(text, 'depends-on');
  return /^[0-9a-f]{64}$/.test(text) ? { kind: 'work', work_id: text } : { kind: 'work', node_key: text };
}

/** `none`, a contract as JSON, or the path of a file that holds one. */
export async function readContract(given: string): Promise<Json> {
  if (given.trim() === 'none') return { kind: 'none' };
  if (given.trimStart().startsWith('{')) return parseJson(given, 'The contract');
  return parseJson(await readInputFile(given, MAX_VALUE_FILE_BYTES), sourceName(given));
}

export function payloadNode(payload: Json, source: string, shared: SharedFields): SubmissionNode {
  inContext(source, () => checkJsonLimits(payload, 'payload', MAX_PAYLOAD_BYTES));
  return validated(validateSubmissionNode, { ...shared, payload }, 'invalid_work', source);
}

export function graphNodes(value: Json, source: string, shared: SharedFields): SubmissionNode[] {
  // A program that generates a graph may find nothing to do, as one that generates a list may.
  const listed = isObject(value) ? value.nodes : value;
  if (Array.isArray(listed) && listed.length === 0) return [];
  const { graph_id, nodes } = readGraph(value, source);
  return nodes.map((node) => ({ ...shared, ...(graph_id !== undefined && { graph_id }), ...node }));
}

/** An object is the payload itself, and any other entry becomes `{"item": entry}`. */
export function itemNodes(
  items: readonly Item[],
  shared: SharedFields,
  keyField: string | undefined,
): SubmissionNode[] {
  return items.map(({ value, place }) => {
    if (value === null)
      throw new QueueError('invalid_items', `${place}: the entry is empty. Fill it in or remove it.`);
    const payload = isObject(value) ? value : { item: value };
    if (keyField === undefined && shared.graph_id === undefined) return payloadNode(payload, place, shared);
    const node_key =
      keyField === undefined ? defaultKey(value) : inContext(place, () => keyOf(payload, keyField));
    return payloadNode(payload, place, { graph_id: ITEMS_GRAPH, ...shared, node_key });
  });
}

function defaultKey(value: Json): string {
  const isShortText = typeof value === 'string' && /^[^\p{Cc}\p{Cs}]{1,256}$/u.test(value);
  return isShortText ? value : digestOf([value], 32);
}

function keyOf(payload: JsonObject, field: string): string {
  const key = Object.hasOwn(payload, field) ? payload[field] : undefined;
  if (typeof key === 'string' || typeof key === 'number') return String(key);
  throw new QueueError(
    'invalid_items',
    `the key field ${quote(field)} is ${key === undefined ? 'missing' : quote(key)}; it must be a string or a number. ` +
      `The entry has: ${Object.keys(payload).map(quote).join(', ')}.`,
  );
}

/** It holds nothing that a person can edit, so the same Issue is the same Work on every run. */
export function issueNode(subject: Subject, label: string, shared: SharedFields): SubmissionNode {
  const { repository, number } = subject;
  const identity = { graph_id: `issues/${label}`, ...shared, node_key: String(number) };
  return { ...identity, subject, payload: { issue: { repository, number } } };
}

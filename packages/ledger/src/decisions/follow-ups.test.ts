import { expect, test } from '@jest/globals';
import { MAX_FOLLOW_UP_DEPTH } from '../limits.ts';
import { after, idOf, type NodeSketch, refusalOf, ScriptedQueue } from '../testing/scripted-queue.ts';
import { identifyFollowUps } from './follow-ups.ts';

const staged = (...sketches: NodeSketch[]) => sketches.map((node) => ({ payload: {}, ...node }));

function running() {
  const queue = new ScriptedQueue({ pending_limit: 1 });
  queue.submit([{ node_key: 'plan', fairness_key: 'team', priority: 2 }]);
  queue.grant();
  return queue;
}

test("follow-ups come with the Result, in their parent's line, though the queue is full and paused", () => {
  const queue = running();
  queue.emit({ op: 'Control', gate: 'admission', paused: true, reason: 'incident' });
  queue.finish('plan', { follow_ups: staged({ node_key: 'a' }, { depends_on: [after('a')] }) });
  queue.reread();
  expect(queue.work('plan/a').task).toMatchObject({
    fairness_key: 'team',
    priority: 2,
    parent: { work_id: idOf('plan'), depth: 1 },
  });
  expect(queue.status('plan/2')).toBe('waiting dependency_wait');
});

test('kept-open Work can stage the same key in each round', () => {
  const queue = running();
  const how = { keep_open: true as const, follow_ups: staged({ node_key: 'a' }) };
  queue.finish('plan', how);
  queue.grant();
  queue.finish('plan', how);
  expect([queue.status('plan/a'), queue.status('plan/round-2/a')]).toEqual(['claimed', 'available']);
});

test.each<[NodeSketch[], string]>([
  [[{ pool: 'other' }], 'stays in pool'],
  [[{ fairness_key: '' }], 'stays in pool'],
  [[{ graph_id: 'other' }], "can't set graph_id"],
  [[{ depends_on: [{ kind: 'work', work_id: idOf('plan') }] }], 'only on other follow-ups'],
  [[{ depends_on: [after('absent')] }], 'dependency_unknown'],
  [[{ node_key: 'a', depends_on: [after('a')] }], 'dependency_cycle'],
  [[{ node_key: '2' }, {}], 'the same node_key'],
])('refuses %j', (sketches, refusal) => {
  expect(refusalOf(() => identifyFollowUps(running().work('plan'), staged(...sketches)))).toContain(refusal);
});

test('generations are bounded', () => {
  const queue = running();
  let key = 'plan';
  for (let depth = 0; depth < MAX_FOLLOW_UP_DEPTH; depth++) {
    queue.finish(key, { follow_ups: staged({}) });
    key = queue.grant().keys[0]!;
  }
  expect(refusalOf(() => identifyFollowUps(queue.work(key), staged({})))).toContain('8 generations');
});

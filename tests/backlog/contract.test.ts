import { beforeAll, describe, expect, test } from '@jest/globals';
import { type ItemResult, settle, STORE_NAMES, take, type Taken, workThrough } from '@work-queue/backlog';
import { type Harness, startHarness } from '../support/harness.ts';
import { BACKLOGS, portsFor, SECRET } from './stores.ts';

let github: Harness;
beforeAll(async () => void (github = await startHarness()));

const textsOf = ({ items }: Taken) => items.map(({ text }) => text);
const result = ({ items }: Taken, text: string, status: ItemResult['status'] = 'done', note = '') => ({
  id: items.find((item) => item.text === text)!.id,
  status,
  note,
});

describe.each(STORE_NAMES)('the %s store', (name) => {
  async function backlogOf(...texts: string[]) {
    const { choice, env, contents } = await BACKLOGS[name](github, texts);
    const newRun = () => portsFor(github, choice, env);
    return { ports: await newRun(), newRun, contents };
  }

  test('gives a bounded batch in order, and offers again whatever a run did not finish', async () => {
    const texts = Array.from({ length: 12 }, (_, index) => `item ${index}`);
    const { ports, contents } = await backlogOf(...texts);
    const before = await contents();
    const taken = await take(ports, { maxItems: 10 });
    expect([textsOf(taken), taken.remaining, await contents()]).toEqual([texts.slice(0, 10), 2, before]);

    const dying = workThrough(ports, taken, async ({ text }) => {
      if (text === 'item 4') throw new Error('The run failed');
      return { status: 'done', note: '' };
    });
    await expect(dying).rejects.toThrow('The run failed');
    const next = await take(ports, { maxItems: 10 });
    expect(next.items.map(({ text, attempt }) => [text, attempt])).toEqual(
      texts.slice(4).map((text) => [text, 1]),
    );
  });

  test('keeps a failure open with its reason until its attempts are spent, and settles each batch once', async () => {
    const { ports, contents } = await backlogOf('good', 'bad', 'last');
    const limits = { maxItems: 2, maxAttempts: 2 };
    const first = await take(ports, limits);
    const results = [result(first, 'good'), result(first, 'bad', 'failed', `no disk for ${SECRET}`)];
    const settled = await settle(ports, first.batch, results);
    const written = await contents();
    expect(settled.map(({ state }) => state)).toEqual(['done', 'failed']);
    expect(written).toContain('no disk for');
    expect(written).not.toContain(SECRET);
    expect([await settle(ports, first.batch, results), await contents()]).toEqual([settled, written]);

    const second = await take(ports, limits);
    expect(second.items).toMatchObject([
      { text: 'bad', attempt: 2 },
      { text: 'last', attempt: 1 },
    ]);
    await expect(settle(ports, second.batch, results)).rejects.toMatchObject({ code: 'invalid_result' });
    expect(await settle(ports, second.batch, [result(second, 'bad', 'failed')])).toMatchObject([
      { state: 'given_up' },
    ]);
    expect(await take(ports, limits)).toMatchObject({
      items: [{ text: 'last' }],
      givenUp: [{ text: 'bad' }],
      remaining: 0,
    });
  });

  test('loses nothing when two runs settle at once, and never undoes what is done', async () => {
    const { ports, newRun } = await backlogOf('a', 'b', 'c');
    const other = await newRun();
    const [mine, theirs] = [await take(ports), await take(other)];
    // GitHub has no conditional write for an Issue's body, so there the runs take turns.
    const settlingMine = settle(ports, mine.batch, [result(mine, 'a')]);
    if (name === 'checklist') await settlingMine;
    await Promise.all([settlingMine, settle(other, theirs.batch, [result(theirs, 'b')])]);
    expect(await settle(other, theirs.batch, [result(theirs, 'a', 'failed')])).toMatchObject([
      { state: 'done' },
    ]);
    expect(textsOf(await take(ports))).toEqual(['c']);
  });
});

import { beforeAll, describe, expect, test } from '@jest/globals';
import { replay, workIdOf } from '@work-queue/ledger';
import type { Harness } from '../support/harness.ts';
import { expectRefusal, ledgerOf, node, PRIVATE, startQueue } from './project.ts';
import { hasTmux, Tmux } from './tmux.ts';

let github: Harness;

const workNamed = async (key: string) =>
  replay((await ledgerOf(github))!).state.work.get(workIdOf('release', key))!;

beforeAll(async () => {
  const nodes = [node('build'), node('lint'), node('docs'), node('翻訳'), node('publish', 'build')];
  github = await startQueue({}, { 'graph.json': { graph_id: 'release', nodes } });
  expect((await github.cli(['submit-graph', '--file', 'graph.json'])).stderr).toBe('');
  expect((await github.cli(['dispatch-next'])).stderr).toBe('');
});

test('it refuses --json, --request-id and a pipe before it reads the queue', async () => {
  github.forgetRequests();
  const [json, named, piped] = await Promise.all([
    github.cli(['tui', '--json']),
    github.cli(['tui', '--request-id', 'one']),
    github.cli(['interactive']),
  ]);
  expectRefusal(json, 2, 'usage', 'state --json');
  expect(named).toMatchObject({ status: 2, stderr: expect.stringContaining('Leave out --request-id') });
  expect(piped).toMatchObject({ status: 2, stderr: expect.stringContaining('interactive terminal') });
  expect(github.requests()).toEqual([]);
});

(hasTmux ? describe : describe.skip)('in a terminal', () => {
  test('it refuses one that is too small', async () => {
    const tmux = await Tmux.start(github, ['tui'], [44, 16]);
    expect(await tmux.shows('restored, status 2')).toContain('needs 45 columns and 16 rows');
  });

  test('at 45 by 16 it shows one pane, follows a resize, and restores the terminal', async () => {
    const tmux = await Tmux.start(github, ['tui'], [45, 16]);
    const tree = await tmux.shows('q quit');
    expect(tree).toMatch(/^local\/\S+.*\n1 claimed {2}3 available {2}1 waiting\n/);
    expect(tree).toMatch(/▸ build +P3 claimed/);
    await tmux.press(['j', 'Right'], /attempt 1 +open/);
    expect(await tmux.press(['Tab'], 'It is granted')).not.toMatch(/lint +P3/);
    await tmux.press(['G'], 'To move it on');
    expect(await tmux.press(['?'], 'refresh, help, quit')).toContain('move, or scroll');
    await tmux.press(['Escape'], /lint +P3/);

    await tmux.resize(100, 20);
    expect(await tmux.shows(/Work {2}2 of 7 .* Details/)).not.toContain(PRIVATE);
    await tmux.resize(99, 20);
    await tmux.shows(/^local.*\n.*\n■ Work {2}2 of 7 ─+\n/);
    await tmux.resize(40, 10);
    await tmux.shows('needs 45 columns');
    await tmux.resize(45, 16);
    await tmux.shows(/^local.*\n.*\n■ Work[^]*q quit\n\n$/);

    await tmux.press(['q'], 'restored, status 0');
    expect(await tmux.run('capture-pane', '-p', '-S', '-')).toMatch(/^before\nrestored/);
    expect(await tmux.isRestored()).toBe(true);
  });

  test('at 120 by 40 it publishes only what was reviewed, and only if that is unchanged', async () => {
    const tmux = await Tmux.start(github, ['tui'], [120, 40]);
    await tmux.shows('q quit');
    await tmux.press(['/', 'lint', 'Enter'], /Work {2}2 of 2 {2}\/lint/);
    await tmux.press(['p', '1'], 'Give 1 Work priority 1?');
    await github.cli(['reprioritize', '--work-id', 'lint', '--priority', '5', '--reason', 'rival']);
    await tmux.press(['y'], 'went from priority 3 to 5');
    expect((await workNamed('lint')).priority).toBe(5);
    await tmux.press(['Escape'], /lint +P5/);
    await tmux.press(['p', '1'], 'y publish');
    await tmux.press(['y'], /lint +P1[^]*Gave 1 Work priority 1/);

    await tmux.press(['Escape'], 'of 6');
    await tmux.press(['g', 'j', 'Space', 'j', 'j', 'Space'], '2 selected');
    const review = await tmux.press(['c'], 'y publish');
    expect(review).toMatch(
      /Cancel 2 Work\?[^]*runs are not stopped[^]*1 more Work can then never run[^]*build[^]*docs/,
    );
    await tmux.press(['n'], '2 selected');
    await tmux.press(['c'], 'y publish');
    await tmux.press(['y'], /2 cancelled[^]*Cancelled 2 Work as request tui-/);
    expect(await workNamed('docs')).toMatchObject({ phase: 'cancelled', reason: 'operator_cancel' });
    await tmux.press(['C-c'], 'restored, status 0');
  });

  test('a crash restores the terminal, and its cause stays in view', async () => {
    const planted = encodeURIComponent("process.on('SIGUSR2', () => { throw new Error('planted'); });");
    const tmux = await Tmux.start(github, ['tui'], [120, 40], {
      NODE_OPTIONS: `--import=data:text/javascript,${planted}`,
    });
    await tmux.shows('q quit');
    tmux.signal('SIGUSR2');
    expect(await tmux.shows(/restored, status [1-9]/)).toContain('Error: planted');
    expect(await tmux.isRestored()).toBe(true);
  });

  test('a failed read keeps the view, and an uncertain change keeps its request ID', async () => {
    const tmux = await Tmux.start(github, ['tui'], [120, 40]);
    await tmux.shows('q quit');
    await tmux.press(['G', 'c'], 'y publish');
    const refuseReads = () => void github.fault('fetch', { answer: 403, times: Infinity });
    github.fault('push', { applied: false, answer: 500, before: refuseReads });
    await tmux.press(['y'], 'is uncertain');
    const screen = await tmux.press(['Escape'], /STALE[^]*publish +P3 waiting[^]*The last read failed/);
    const [command] = /work-queue explain --request-id tui-\w+/.exec(screen)!;

    tmux.signal('SIGTERM');
    expect(await tmux.shows('restored, status 143')).toContain(command);
    expect(await tmux.isRestored()).toBe(true);
  });
});

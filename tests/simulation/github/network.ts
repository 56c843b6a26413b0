import type { Exchange, Outgoing } from '@work-queue/github/http/exchange';
import type { Reply } from '@work-queue/github/http/reply';
import { HOUR_MS, MINUTE_MS } from '@work-queue/ledger';
import type { Process } from '../world/process.ts';
import type { World } from '../world/world.ts';
import { JOB_LOGIN } from './memory-github.ts';
import { reply, resolvePage, serve, shortRoute } from './routes.ts';

/** The queue assumes that a listing is less than 15 minutes behind. */
export const MAX_LAG_MS = 14 * MINUTE_MS;
const LISTING = /^GET .*\/(runs|issues|comments)$/;

interface Account {
  limit: number;
  remaining: number;
  resetAt: number;
  outageUntil: number;
}

const accounts = new WeakMap<World, Map<string, Account>>();

/** All jobs share one quota. */
function accountOf({ world, login }: Process): Account {
  if (!accounts.has(world)) accounts.set(world, new Map());
  const known = accounts.get(world).get(login);
  if (known && known.resetAt > world.now) return known;
  const limit = login === JOB_LOGIN ? 1000 : 5000;
  const account = { limit, remaining: limit, resetAt: world.now + HOUR_MS, outageUntil: 0 };
  accounts.get(world).set(login, account);
  return account;
}

/** The way from one process to GitHub's REST API and back. */
export function faultyExchange(process: Process): Exchange {
  const { world } = process;
  return async (outgoing) => {
    const request = resolvePage(outgoing);
    await process.travel();
    const account = accountOf(process);
    let answer: Reply | undefined;
    try {
      answer = turnAway(world, account) ?? (request.route.startsWith('GET') ? read : write)(process, request);
    } catch (error) {
      world.threw(error);
    }
    if (request.route.endsWith('/dispatches')) {
      const { work_queue_assignment } = request.parameters['inputs'];
      world.emit('dispatch request', JSON.parse(work_queue_assignment).dispatch_id, process, answer?.status);
    }
    world.log(`${process.name}: ${shortRoute(request)} ${answer?.status ?? 'got no reply'}`);
    Object.assign(answer?.headers ?? {}, {
      date: new Date(world.now).toUTCString(),
      'x-ratelimit-limit': account.limit,
      'x-ratelimit-remaining': account.remaining,
      'x-ratelimit-reset': Math.ceil(account.resetAt / 1000),
    });
    await process.travel();
    return answer;
  };
}

const serverError = () => reply(502, { message: 'Server Error' });

function turnAway({ faults, dice, now }: World, account: Account): Reply | undefined {
  if (faults.strikes('api: quota spent by others')) account.remaining = dice.pick([0, 3, 60, 101]);
  if (faults.strikes('api: outage')) account.outageUntil = now + dice.between(10_000, 5 * MINUTE_MS);
  if (account.outageUntil > now) return serverError();
  if (account.remaining === 0) return reply(403, { message: 'API rate limit exceeded' });
  account.remaining--;
  if (!faults.strikes('api: throttled')) return undefined;
  const headers = dice.chance(0.7) ? { 'retry-after': dice.pick([1, 30, 120, 400]) } : {};
  return reply(dice.pick([403, 429]), { message: 'You have exceeded a secondary rate limit' }, headers);
}

function read({ world, login }: Process, request: Outgoing): Reply {
  const { faults, dice, github } = world;
  if (faults.strikes('api: 5xx on a read')) return serverError();
  const isStale = LISTING.test(request.route) && faults.strikes('api: stale listing');
  return serve(github, request, { login, lagMs: isStale ? dice.between(1000, MAX_LAG_MS) : 0 });
}

function write(process: Process, request: Outgoing): Reply | undefined {
  const { world, login } = process;
  const { faults, dice, github } = world;
  const isOnIssue = request.route.includes('/issues');
  const apply = (): Reply => {
    const answer = serve(github, request, { login });
    if (isOnIssue && answer.status < 300) world.emit('write', request, process);
    return answer;
  };

  if (faults.strikes('api: 5xx without the write')) return serverError();
  if (faults.strikes('api: write refused')) return reply(403, { message: 'Blocked by a policy' });
  if (faults.strikes('api: write lands late')) {
    world.start(world.sleep(dice.between(500, MINUTE_MS)).then(apply));
    return undefined;
  }
  const answer = apply();
  if (faults.strikes('api: 5xx with the write')) return serverError();
  if (faults.strikes('api: reply lost')) return undefined;
  const isLaunch = request.route.endsWith('/dispatches') && answer.status === 200;
  return isLaunch && faults.strikes('api: dispatch gives no run ID') ? reply(204) : answer;
}

import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  describeReport,
  implement,
  type ImplementOptions,
  reportJson,
} from '@work-queue/backlog/tracker/implement';
import { DAY_MS, QueueError, quote } from '@work-queue/ledger';
import { systemClock, systemRandom } from '@work-queue/queue/connect';
import { parseDuration } from '@work-queue/queue/input/times';
import { usageError } from '../failure.ts';
import type { Invocation } from '../invocation.ts';
import { type Place, variable } from '../setting/ask.ts';
import { selectServer } from '../setting/server.ts';
import { findToken } from '../setting/token.ts';
import { INTERRUPTIONS } from '../signals.ts';

type Flags = Omit<ImplementOptions, 'leaseLimitMs' | 'staleAfterMs'> & {
  leaseLimit: string;
  staleAfter: string;
};

/** A lock's stamp has whole seconds, so in a shorter window a live lock could look stale. */
const MIN_WINDOW_MS = 2000;
const MAX_WINDOW_MS = 365 * DAY_MS;

function windowFlag(name: string, text: string): number {
  const milliseconds = parseDuration(text) ?? 0;
  if (milliseconds >= MIN_WINDOW_MS && milliseconds <= MAX_WINDOW_MS) return milliseconds;
  throw usageError(`${name} is ${quote(text)}; it must be a duration from 2s to 365d, such as 90m or 6h.`);
}

/** A host that only the clone names is treated as GH_HOST is, so it never gets the token of another server. */
async function gitHubLogin(serverUrl: string, place: Place): Promise<{ apiUrl: string; token: string }> {
  const { env } = place;
  const onThatHost = { GH_HOST: new URL(serverUrl).host };
  const given = selectServer({ ...env, ...onThatHost });
  const server =
    !variable(env, 'GITHUB_SERVER_URL') || given.serverUrl === serverUrl ? given : selectServer(onThatHost);
  return { apiUrl: server.apiUrl, token: await findToken(server, place) };
}

export async function run(invocation: Invocation, flags: Flags): Promise<void> {
  const { cwd, globals } = invocation;
  if (globals.branch !== undefined) {
    throw usageError(
      '--branch names a ledger, and implement has none. Set work.branch in .tituskirch-skills.json.',
    );
  }
  const env =
    globals.repo === undefined
      ? invocation.env
      : { ...invocation.env, GH_REPO: globals.repo, GITLAB_REPO: globals.repo };
  const options = {
    ...flags,
    leaseLimitMs: windowFlag('--lease-limit', flags.leaseLimit),
    staleAfterMs: windowFlag('--stale-after', flags.staleAfter),
  };
  const interruption = new AbortController();
  const { signal } = interruption;
  const interrupt = (): void => interruption.abort();
  // Only the first is caught, so a second Ctrl-C ends the process at once.
  for (const name of INTERRUPTIONS) process.once(name, interrupt);
  try {
    const reports = implement(options, {
      cwd,
      env,
      signal,
      hostname: hostname(),
      clock: systemClock,
      random: systemRandom,
      gitHubLogin: (serverUrl) => gitHubLogin(serverUrl, { env, cwd }),
      pause: (milliseconds) => sleep(milliseconds, undefined, { signal }).catch(() => undefined),
      say: (line) => invocation.err.print([line]),
    });
    for await (const report of reports) {
      invocation.report({
        json: reportJson(report),
        text: () => describeReport(report),
        problems: report.error ? [new QueueError(report.error.code, report.error.message)] : [],
      });
    }
  } finally {
    for (const name of INTERRUPTIONS) process.off(name, interrupt);
  }
}

import { discard, errorReply, isListing, withoutItems } from '@work-queue/local';
import type { ErrorAnswer, Exchange, Interceptor, Listed, LocalGitHub } from '@work-queue/local';

/**
 * Which request a fault is for. A pattern is tried on `METHOD /path?query`; `'push'` and `'fetch'` are Git's.
 * A function also sees the body and `credential` (a job's has `runId` and `jobId`).
 */
export type Matcher = RegExp | 'push' | 'fetch' | ((exchange: Exchange) => boolean);

export interface Fault {
  /** How many matching requests to let through first. */
  skip?: number;
  /** How many to strike: 1 by default, or `Infinity`. */
  times?: number;
  /** Awaited while the request waits, to pause its sender or to get in ahead of it. */
  before?: (exchange: Exchange) => unknown;
  /** Whether the server carries the request out. By default it does, unless `answer` replaces the reply. */
  applied?: boolean;
  /** Awaited once the server has acted, before the sender hears back. */
  after?: (exchange: Exchange) => unknown;
  /** In place of the real reply: a status, an error, or `'none'` to drop the connection. */
  answer?: number | ErrorAnswer | 'none';
  /** Kills the job that sent the request, before it hears back. */
  killJob?: boolean;
}

export interface ScriptedFault {
  /** The requests that it has struck. */
  hits: Exchange[];
  /** Resolves when the first one arrives. */
  reached: Promise<Exchange>;
  remove(): void;
}

export function matches(matcher: Matcher, exchange: Exchange): boolean {
  if (typeof matcher === 'function') return matcher(exchange);
  if (typeof matcher !== 'string') return matcher.test(`${exchange.method} ${exchange.path}`);
  // A fetch is several requests, and only its first is a GET.
  return exchange.service === matcher && (matcher === 'push' || exchange.method === 'GET');
}

/** Returns what takes it away again. */
function install({ traffic: { interceptors } }: LocalGitHub, interceptor: Interceptor): () => void {
  interceptors.push(interceptor);
  return () => {
    if (interceptors.includes(interceptor)) interceptors.splice(interceptors.indexOf(interceptor), 1);
  };
}

export function scriptFault(server: LocalGitHub, matcher: Matcher, fault: Fault): ScriptedFault {
  const { skip = 0, times = 1, answer, applied = answer === undefined } = fault;
  const hits: Exchange[] = [];
  let seen = 0;
  let announce: (exchange: Exchange) => void;
  const reached = new Promise<Exchange>((resolve) => (announce = resolve));
  const remove = install(server, async ({ exchange, request }, apply) => {
    const { credential } = exchange;
    if (!credential || hits.length >= times || !matches(matcher, exchange) || ++seen <= skip) return apply();
    hits.push(exchange);
    announce(exchange);
    await fault.before?.(exchange);
    const reply = applied ? await apply() : undefined;
    await fault.after?.(exchange);
    if (fault.killJob) {
      if (credential.kind !== 'job') throw new Error(`No job sent ${exchange.method} ${exchange.path}`);
      server.executor.killJob(credential.jobId);
      return discard(reply);
    }
    if (answer === undefined) return reply;
    discard(reply);
    if (answer === 'none') return undefined;
    return errorReply(server.world, request, typeof answer === 'number' ? { status: answer } : answer);
  });
  return { hits, reached, remove };
}

export function hideFromListings(server: LocalGitHub, hidden: (item: Listed) => boolean): () => void {
  return install(server, async ({ exchange }, apply) =>
    isListing(exchange) ? withoutItems(await apply(), hidden) : apply(),
  );
}

import type { Diagnostics } from './github-error.ts';

export interface Reply<Data = unknown> {
  status: number;
  headers: Record<string, string | number | undefined>;
  data: Data;
}

export function header(reply: Reply, name: string): string {
  return String(reply.headers[name] ?? '');
}

function counter(reply: Reply, name: string): number | undefined {
  const text = header(reply, name);
  return /^\d{1,12}$/.test(text) ? Number(text) : undefined;
}

/** GitHub's clock when it answered. */
export function dateOf(reply: Reply): number | undefined {
  const time = Date.parse(header(reply, 'date'));
  return Number.isNaN(time) ? undefined : time;
}

export function diagnosticsOf(reply: Reply): Diagnostics {
  const requestId = header(reply, 'x-github-request-id');
  return {
    status: reply.status,
    request_id: /^[0-9A-Fa-f][0-9A-Fa-f:-]{3,79}$/.test(requestId) ? requestId : undefined,
    rate_limit_limit: counter(reply, 'x-ratelimit-limit'),
    rate_limit_remaining: counter(reply, 'x-ratelimit-remaining'),
    rate_limit_used: counter(reply, 'x-ratelimit-used'),
    rate_limit_reset_unix: counter(reply, 'x-ratelimit-reset'),
    retry_after_seconds: counter(reply, 'retry-after'),
    sso_required: header(reply, 'x-github-sso').startsWith('required') || undefined,
  };
}

export function nextPageUrl(reply: Reply): string | undefined {
  return /<([^<>]+)>;\s*rel="next"/.exec(header(reply, 'link'))?.[1];
}

/** For a field that a result can't do without. Throwing here marks the reply as unreadable. */
export function present<T>(value: T | null | undefined): T {
  if (value === undefined || value === null) throw new TypeError('A required field is missing.');
  return value;
}

export function timeOf(timestamp: string): number {
  const time = Date.parse(timestamp);
  if (Number.isNaN(time)) throw new TypeError('A timestamp is malformed.');
  return time;
}

/** GitHub shows a deleted account as "ghost". */
export function loginOf(user: { login: string } | null | undefined): string {
  return user?.login ?? 'ghost';
}

export function idOf({ id }: { id: number | bigint }): number {
  if (!Number.isSafeInteger(id)) throw new TypeError('An ID is missing or out of range.');
  return Number(id);
}

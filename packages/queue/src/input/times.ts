import { QueueError, quote } from '@work-queue/ledger';

const UNIT_MS: Record<string, number> = { s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 };
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/i;

/** Milliseconds for text such as "90s" or "1h30m"; undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  if (!/^(\d+(\.\d+)? ?[smhdw] ?)+$/.test(text)) return undefined;
  const parts = [...text.matchAll(/([\d.]+) ?(\w)/g)];
  return Math.round(
    parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0),
  );
}

/** Unix milliseconds from the same, an ISO date with a zone, or a duration from `now`. `name` is the flag or input. */
export function parseTime(given: string, now: number, name: string): number {
  const text = given.trim();
  const refuse = (problem: string): QueueError =>
    new QueueError('invalid_time', `${name} is ${quote(given)}${problem}`);
  const [, day, clock, zone] = ISO_DATE.exec(text) ?? [];
  if (day !== undefined && zone === undefined) {
    throw refuse(`, which is ambiguous without a time zone. Add one, as in ${day}T${clock ?? '00:00'}Z.`);
  }
  // Date.parse takes February 30 for a day in March.
  const isRealDay = day !== undefined && new Date(day).toJSON()?.startsWith(day);
  const [, hours = '+00', minutes = '00'] = /([+-]\d\d):?(\d\d)?/.exec(zone ?? '') ?? [];
  const iso = isRealDay ? Date.parse(`${day}T${clock}${hours}:${minutes}`) : NaN;
  const time = /^\d+$/.test(text)
    ? Number(text)
    : day === undefined
      ? now + (parseDuration(text) ?? NaN)
      : iso;
  if (Number.isSafeInteger(time) && time >= 0) return time;
  throw refuse(
    `; it must be Unix milliseconds from 0 to ${Number.MAX_SAFE_INTEGER}, a date with a zone such as ` +
      '2030-01-31T09:00Z, or a duration such as 90s, 15m, 2h or 7d.',
  );
}

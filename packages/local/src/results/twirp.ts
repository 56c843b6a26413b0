import type { RuntimeJob } from './runtime-tokens.ts';

const STATUS_BY_CODE = {
  malformed: 400,
  invalid_argument: 400,
  unauthenticated: 401,
  permission_denied: 403,
  not_found: 404,
  bad_route: 404,
  already_exists: 409,
  failed_precondition: 412,
  internal: 500,
};

/** A refusal, as the Twirp protocol words it. */
export class TwirpError extends Error {
  readonly status: number;

  constructor(
    readonly code: keyof typeof STATUS_BY_CODE,
    message: string,
  ) {
    super(message);
    this.status = STATUS_BY_CODE[code];
  }
}

export interface Call {
  job: RuntimeJob;
  /** Where the caller reached the service, for the URLs in the reply. */
  origin: string;
  message: Record<string, unknown>;
}

export type Methods = Record<string, (call: Call) => object>;

/** In the JSON form of protocol buffers, 64-bit numbers are strings and an empty field is left out. */
export function optionalField({ message }: Call, name: string): string | undefined {
  const value = message[name] ?? undefined;
  if (value === undefined || typeof value === 'string') return value;
  if (typeof value === 'number') return String(value);
  throw new TwirpError('malformed', `${name} must be a string`);
}

export function requiredField(call: Call, name: string): string {
  const value = optionalField(call, name);
  if (!value) throw new TwirpError('invalid_argument', `${name} is required`);
  return value;
}

import type { Credential, Permission } from '../world/credentials.ts';
import type { World } from '../world/world.ts';

type ParameterNames<Path extends string> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? (Name extends `${infer Bare}*` ? Bare : Name) | ParameterNames<Rest>
  : never;

export interface ApiRequest<Name extends string = never> {
  url: URL;
  /** The path's parameters, decoded. */
  params: Readonly<Record<Name, string>>;
  query: URLSearchParams;
  /** The JSON body, unchecked; `{}` when there is none. */
  body: Readonly<Record<string, unknown>>;
  credential: Credential;
}

export interface Reply {
  status: number;
  /** Sent as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
}

export interface Route {
  pattern: RegExp;
  /** Any one of these is enough. When there are none, any live token is. */
  needs: readonly Permission[];
  handle(world: World, request: ApiRequest<string>): Reply | Promise<Reply>;
}

/** `name` is like `GET /repos/{owner}/{repo}`. `{name}` matches one segment of the path, and `{name*}` may hold slashes. */
export function route<Name extends string>(
  name: Name,
  needs: Permission | readonly Permission[],
  handle: (world: World, request: ApiRequest<ParameterNames<Name>>) => Reply | Promise<Reply>,
): Route {
  const source = name.replace(
    /\{(\w+)(\*?)\}/g,
    (_, key: string, rest) => `(?<${key}>${rest ? '.' : '[^/]'}+)`,
  );
  return {
    pattern: new RegExp(`^${source}$`),
    needs: typeof needs === 'string' ? [needs] : needs,
    handle,
  };
}

export function ok(body: unknown): Reply {
  return { status: 200, body };
}

export const NO_CONTENT: Reply = { status: 204 };

export interface FieldError {
  resource: string;
  code: string;
  field?: string;
  message?: string;
}

/** Thrown by a route, and sent in GitHub's error shape. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: { errors?: FieldError[]; headers?: Record<string, string> } = {},
  ) {
    super(message);
  }

  toReply(): Reply {
    const { errors, headers } = this.details;
    const documentation_url = 'https://docs.github.com/rest';
    const body = { message: this.message, errors, documentation_url, status: String(this.status) };
    return { status: this.status, body, headers };
  }
}

export function notFound(): ApiError {
  return new ApiError(404, 'Not Found');
}

export function found<T>(value: T | undefined): T {
  if (value === undefined) throw notFound();
  return value;
}

export function validationFailed(...errors: FieldError[]): ApiError {
  return new ApiError(422, 'Validation Failed', { errors });
}

/** Something that GitHub has and this server lacks. A 404 would read as absence, and a 5xx would be retried. */
export function unsupported(what: string): ApiError {
  return new ApiError(400, `work-queue local does not support ${what}.`);
}

/** A string that the body has to hold. */
export function requiredString(body: ApiRequest['body'], key: string): string {
  const value = body[key];
  if (typeof value === 'string') return value;
  const problem =
    value === undefined
      ? `"${key}" wasn't supplied.`
      : `For 'properties/${key}', ${JSON.stringify(value)} is not a string.`;
  throw new ApiError(422, `Invalid request.\n\n${problem}`);
}

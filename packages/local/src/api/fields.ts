import { ApiError, requiredString, type ApiRequest } from './route.ts';

type Body = ApiRequest['body'];

function invalid(key: string, value: unknown, problem: string): ApiError {
  return new ApiError(
    422,
    `Invalid request.\n\nFor 'properties/${key}', ${JSON.stringify(value)} ${problem}.`,
  );
}

export function optionalString(body: Body, key: string): string | undefined {
  return body[key] === undefined || body[key] === null ? undefined : requiredString(body, key);
}

export function optionalChoice<const T extends string>(
  body: Body,
  key: string,
  choices: readonly T[],
): T | undefined {
  const value = optionalString(body, key);
  const choice = choices.find((each) => each === value);
  if (value !== choice) throw invalid(key, value, `is not a member of ${JSON.stringify(choices)}`);
  return choice;
}

export function optionalStrings(body: Body, key: string): string[] | undefined {
  const value = body[key];
  if (value === undefined) return undefined;
  if (Array.isArray(value) && value.every((item) => typeof item === 'string')) return value;
  throw invalid(key, value, 'is not an array of strings');
}

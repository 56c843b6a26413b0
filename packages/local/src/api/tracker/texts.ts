import { optionalString, optionalStrings } from '../fields.ts';
import { requiredString, validationFailed, type ApiRequest } from '../route.ts';

type Body = ApiRequest['body'];

const MAX_TITLE_LENGTH = 256;
const MAX_BODY_LENGTH = 65_536;
const MAX_LABEL_LENGTH = 50;

export function withinLength(resource: string, field: string, text: string, limit: number): string {
  if ([...text].length <= limit) return text;
  const message = `${field} is too long (maximum is ${limit} characters)`;
  throw validationFailed({ resource, code: 'custom', field, message });
}

function filled(resource: string, field: string, text: string, limit: number): string {
  if (text.trim() === '') throw validationFailed({ resource, code: 'missing_field', field });
  return withinLength(resource, field, text, limit);
}

export function titleIn(body: Body): string {
  return filled('Issue', 'title', requiredString(body, 'title').trim(), MAX_TITLE_LENGTH);
}

/** An empty body reads back as `null`. */
export function issueBodyIn(body: Body): string | null {
  return withinLength('Issue', 'body', optionalString(body, 'body') ?? '', MAX_BODY_LENGTH) || null;
}

export function commentBodyIn(body: Body): string {
  return filled('IssueComment', 'body', requiredString(body, 'body'), MAX_BODY_LENGTH);
}

export function labelName(name: string): string {
  return filled('Label', 'name', name.trim(), MAX_LABEL_LENGTH);
}

export function labelsIn(body: Body): string[] | undefined {
  return optionalStrings(body, 'labels')?.map(labelName);
}

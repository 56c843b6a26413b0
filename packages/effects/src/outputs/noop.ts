import { noopArgumentsSchema, validateNoopArguments } from '@work-queue/schemas';
import type { NoopArguments } from '@work-queue/schemas';
import type { OutputType } from '../output-type.ts';

/** It is checked and counted, but it is no effect: there is nothing to deliver or to read back. */
export const noop: Pick<OutputType<NoopArguments>, 'schema' | 'validate' | 'factForms'> = {
  schema: noopArgumentsSchema,
  validate: validateNoopArguments,
  factForms: { message: 'text' },
};

import type { Scope } from '../expressions.ts';
import type { Variables } from '../types.ts';
import type { StepDefinition, Template } from '../workflow/definition.ts';
import type { Machine } from './machine.ts';

/** One execution of a step, or of its action's `pre` or `post`. */
export interface StepContext {
  machine: Machine;
  definition: StepDefinition;
  scope: Scope;
  /** The `env` context, with the step's own values. */
  env: Variables;
  outputs: Variables;
  /** Shared by the stages of one action. */
  state: Variables;
  number: number;
  /** Aborts when the step is cancelled or runs out of time. */
  signal: AbortSignal;
  /** Queues work for the end of the job. What is queued last runs first. */
  addPost(stage: Stage): void;
}

export interface Stage {
  condition?: Template;
  /** A `QueueError` fails the step. */
  execute: (step: StepContext) => Promise<void> | void;
}

export interface Handler {
  pre?: Stage;
  main: Stage['execute'];
}

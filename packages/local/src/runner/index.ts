export { describeRun } from './describe-run.ts';
export { executeRun } from './execute-run.ts';
export type * from './types.ts';
export type { DispatchInput, Triggers, Workflow } from './workflow/definition.ts';
export { parseWorkflow, UnsupportedWorkflowError } from './workflow/parse-workflow.ts';

import { ASSIGNMENT_INPUT } from '@work-queue/ledger';
import {
  demandedInputs,
  namesIn,
  parseWorkflowFile,
  textOf,
  type QueueStep,
  type TokenPermissions,
} from './workflow-file.ts';

/** A workflow that does several things takes the first of these roles. */
const ROLES = ['worker', 'dispatcher', 'producer', 'maintenance', 'observer'] as const;
const ROLE_OF_ACTION: Record<string, WorkflowRole> = {
  'dispatch-next': 'dispatcher',
  submit: 'producer',
  maintenance: 'maintenance',
  reconcile: 'maintenance',
  'project-issues': 'maintenance',
};

export type WorkflowRole = (typeof ROLES)[number];

export interface QueueJob {
  id: string;
  /** The queue's actions that it uses. */
  actions: string[];
  /** Undefined when the repository's default applies. */
  permissions: TokenPermissions | undefined;
}

export interface QueueWorkflow {
  role: WorkflowRole;
  /** The workers that it may submit to or launch, apart from those that only an expression names. */
  workers: string[];
  /** Whether a `workflow_dispatch` with no inputs starts it. */
  dispatchable: boolean;
  jobs: QueueJob[];
}

/** How a workflow file uses the queue, or undefined if it doesn't. Throws `workflow_invalid` on broken YAML. */
export function readQueueWorkflow(path: string, text: string): QueueWorkflow | undefined {
  if (!text.includes('/actions/')) return undefined;
  const { steps, dispatchInputs } = parseWorkflowFile(path, text, 'workflow_invalid');
  const takesAssignment = dispatchInputs?.[ASSIGNMENT_INPUT] !== undefined;
  const roles = steps.map(roleOf);
  const role = takesAssignment ? 'worker' : ROLES.find((candidate) => roles.includes(candidate));
  if (steps.length === 0 || role === undefined) return undefined;
  const lists = steps.map(({ inputs }) => textOf(inputs.workers));
  return {
    role,
    workers: [...new Set(lists.filter((list) => !list.includes('${{')).flatMap(namesIn))],
    dispatchable:
      dispatchInputs !== undefined && role !== 'worker' && demandedInputs(dispatchInputs).length === 0,
    jobs: [...new Set(steps.map(({ job }) => job))].map((job) => ({
      id: job.id,
      actions: steps.filter((step) => step.job === job).map(({ action }) => action),
      permissions: job.permissions,
    })),
  };
}

function roleOf({ action, inputs }: QueueStep): string | undefined {
  return action === 'activate' || action === 'finish'
    ? textOf(inputs.role) || 'worker'
    : ROLE_OF_ACTION[action];
}

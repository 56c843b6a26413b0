/** The smallest deployment with a model: one worker, one dispatcher and one read-only Work. */
import { fileURLToPath } from 'node:url';

export const ENGINE = `'${process.execPath}' '${fileURLToPath(new URL('mcp-engine.mjs', import.meta.url))}'`;

const HEAD = `---
on: workflow_dispatch
permissions:
  contents: read
  copilot-requests: write
engine: copilot`;

export const WORKER = `${HEAD}
tools:
  github:
    toolsets: [repos]
  work-queue:
    require-assignment: true
    worker: true
safe-outputs:
  noop:
---

# Check the README

Work on the claims of work_queue_assignment, and on nothing else.
Each Claim has a question about this repository's README in work.task. Answer it, and change nothing.
Give the answer to noop, with the handle of the Claim as claim_handle.
After that, pass the same claim_handle to work_queue_claim_finish, with the outcome "completed".
Use the outcome "cancelled" for a Claim whose question you can't answer.
`;

export const DISPATCHER = `${HEAD}
tools:
  work-queue: true
safe-outputs:
  dispatch-workflow:
    workflows: [queue-worker]
    max: 1
---

# Launch a README check

Make one call of work_queue_dispatch_next, with these arguments:
{"pool":"default","max_claims":1,"max_dispatches":1}
Leave the choice of Work and worker to the scheduler, and submit nothing.
`;

export const README = '# Kettle\n\nIt boils water.\n';
export const WORK = { task: 'Does the README say how to set up?', effect_contract: { kind: 'none' } };

// Reading workflow files. The actions import this entry, which leaves the compiler unloaded.
export * from './reading/queue-workflow.ts';
export { parseSafeOutputsInput } from './reading/safe-outputs-input.ts';
export { lockIsCurrent } from './reading/source-hash.ts';
export { readWorkerContract, workerNameOf } from './reading/worker-contract.ts';
export { permits, type TokenPermissions } from './reading/workflow-file.ts';

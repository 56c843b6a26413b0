import { readFileSync } from 'node:fs';
import { join } from 'node:path';

// Every start of the CLI loads this file, so it imports nothing of ours.

const BUILT_IN =
  /^(each|mcp|work_queue_.*|noop|(create|update|close)_issue|add_comment|(add|remove)_labels|create_pull_request|persist_work_queue_memory)$/;

/** Whether these arguments name a command of a job, and not an operator's. `folder` is `WORK_QUEUE_DIR`. */
export function isForAgentTools(args: readonly string[], folder: string | undefined): boolean {
  const name = args.find((word) => word !== '--json');
  if (name !== undefined && BUILT_IN.test(name)) return true;
  if (!folder) return false;
  // No operator command has a "_", so such a name is a misspelt tool.
  return name === undefined || /^(--help|-h|\w*_\w*)$/.test(name) || name === memoryToolName(folder);
}

function memoryToolName(folder: string): string | undefined {
  try {
    const snapshot = JSON.parse(readFileSync(join(folder, 'snapshot.json'), 'utf8')) as {
      safe_outputs: { memory?: { name?: string } };
    };
    return snapshot.safe_outputs.memory?.name;
  } catch {
    // An operator's command needs no snapshot.
    return undefined;
  }
}

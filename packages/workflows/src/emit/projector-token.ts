import type { Settings } from '@work-queue/ledger';
import type { TokenPermissions } from '../reading/workflow-file.ts';
import { combined, projectionPermissions } from './permissions.ts';
import type { Mapping } from './render.ts';
import { PINNED } from './steps.ts';

export const APP_TOKEN = '${{ steps.app-token.outputs.token }}';

/** For a repository whose workflows name no App. */
const APP_FROM_VARIABLES = {
  'client-id': '${{ vars.WORK_QUEUE_APP_CLIENT_ID }}',
  'private-key': '${{ secrets.WORK_QUEUE_APP_PRIVATE_KEY }}',
  repositories: '${{ vars.WORK_QUEUE_APP_REPOSITORIES }}',
};

export function mintStep(app: Mapping, permissions: TokenPermissions): Mapping {
  const scopes = Object.entries(permissions).map(([scope, level]) => [`permission-${scope}`, level] as const);
  return { id: 'app-token', uses: PINNED.appToken, with: { ...app, ...Object.fromEntries(scopes) } };
}

/**
 * `step` and, with `issues` on, the minting of its App token before it. Without a token the step uses the job's, so
 * that a fault of the App stops neither admission nor recovery.
 */
export function projectingSteps(
  settings: Settings,
  step: { uses: string; with?: Mapping },
  app?: Mapping,
  more: TokenPermissions = {},
): Mapping[] {
  if (!settings.issues) return [step];
  const mint = mintStep(app ?? APP_FROM_VARIABLES, combined(more, projectionPermissions(settings)));
  return [
    { if: app ? undefined : "vars.WORK_QUEUE_APP_CLIENT_ID != ''", 'continue-on-error': true, ...mint },
    { ...step, with: { ...step.with, 'effects-token': APP_TOKEN } },
  ];
}

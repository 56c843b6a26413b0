import type { PermissionsDefinition } from './definition.ts';

/** What a token may do, by the scope names of workflow files. A scope that is absent gives no access. */
export type Permissions = Record<string, 'read' | 'write'>;

const SCOPES = [
  'actions',
  'artifact-metadata',
  'attestations',
  'checks',
  'contents',
  'deployments',
  'discussions',
  'issues',
  'packages',
  'pages',
  'pull-requests',
  'repository-projects',
  'security-events',
  'statuses',
];

/** What a new repository gives a job that asks for nothing. */
const RESTRICTED_DEFAULT: PermissionsDefinition = { contents: 'read', packages: 'read' };

export function resolvePermissions(definition: PermissionsDefinition = RESTRICTED_DEFAULT): Permissions {
  const granted: Permissions = { metadata: 'read' };
  if (typeof definition === 'string') {
    for (const scope of SCOPES) granted[scope] = definition === 'write-all' ? 'write' : 'read';
    return { ...granted, models: 'read', ...(definition === 'write-all' && { 'id-token': 'write' }) };
  }
  for (const [scope, level] of Object.entries(definition)) if (level !== 'none') granted[scope] = level;
  return granted;
}

import type { Route } from '../route.ts';
import { accountRoutes } from './accounts.ts';
import { artifactRoutes } from './artifacts.ts';
import { commentRoutes } from './comments.ts';
import { objectRoutes } from './git-objects.ts';
import { treeRoutes } from './git-trees.ts';
import { issueRoutes } from './issues.ts';
import { labelRoutes } from './labels.ts';
import { pullRoutes } from './pulls.ts';
import { refRoutes } from './refs.ts';
import { repositoryRoutes } from './repository.ts';
import { runRoutes } from './runs.ts';
import { subIssueRoutes } from './sub-issues.ts';
import { workflowRoutes } from './workflows.ts';
import { trackingRoutes } from './tracking.ts';

/** The first that matches answers. */
export const routes: readonly Route[] = [
  ...accountRoutes,
  ...commentRoutes,
  ...issueRoutes,
  ...labelRoutes,
  ...subIssueRoutes,
  ...trackingRoutes,
  ...pullRoutes,
  ...objectRoutes,
  ...treeRoutes,
  ...repositoryRoutes,
  ...refRoutes,
  ...workflowRoutes,
  ...runRoutes,
  ...artifactRoutes,
];

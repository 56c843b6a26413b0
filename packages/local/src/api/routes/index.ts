import type { Route } from '../route.ts';
import { accountRoutes } from './accounts.ts';
import { refRoutes } from './refs.ts';
import { repositoryRoutes } from './repository.ts';

/** The first that matches answers. */
export const routes: readonly Route[] = [...accountRoutes, ...repositoryRoutes, ...refRoutes];

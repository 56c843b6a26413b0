import { afterAll } from '@jest/globals';
import { cleanUp } from './cleanups.ts';

afterAll(cleanUp);

import { test } from '@jest/globals';
import { FIRST_PAGES, followPage } from './walks/index.ts';

test.each(FIRST_PAGES)('the examples of %s work as written', followPage);

import createDebug from 'debug';

export const log = createDebug('work-queue:delivery');

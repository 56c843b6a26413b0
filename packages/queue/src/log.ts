import debug from 'debug';

/** Debug events carry counts, flags and statuses, never payloads, identities or credentials. */
export const log = {
  dispatch: debug('work-queue:dispatch'),
  claims: debug('work-queue:claims'),
  projection: debug('work-queue:projection'),
  delivery: debug('work-queue:delivery'),
  /** Verification of a delivery whose own run is gone. Operators know it under both spellings. */
  recovery(format: string, ...values: unknown[]): void {
    for (const scope of recoveryScopes) scope(format, ...values);
  },
};

const recoveryScopes = ['work-queue:native_delivery', 'workqueue:delivery', 'workqueue:native_delivery'].map(
  (scope) => debug(scope),
);

/** Turns on every event of the queue, as a run with debug logging asks. */
export function enableDebugLog(): void {
  debug.enable([debug.disable(), 'work-queue:*'].filter(Boolean).join(','));
}

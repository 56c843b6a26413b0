/** The signals by which a person or a supervisor asks a command to stop. */
export const INTERRUPTIONS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const SHELLS = new Map([
  [undefined, 'bash -e {0}'],
  ['bash', 'bash --noprofile --norc -e -o pipefail {0}'],
  ['sh', 'sh -e {0}'],
]);

/** The command line for a `run` step's script, or nothing when the shell isn't supported. */
export function shellCommand(shell: string | undefined, script: string): string[] | undefined {
  const template = SHELLS.get(shell) ?? shell;
  if (!template?.includes('{0}')) return undefined;
  const words = template.match(/(?:"[^"]*"|[^\s"])+/g) ?? [];
  return words.map((word) => word.replaceAll('"', '').replaceAll('{0}', () => script));
}

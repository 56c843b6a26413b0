/** GitHub ignores case in the names of repositories, labels and accounts. */
export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function hasName(names: readonly string[], name: string): boolean {
  return names.some((known) => sameName(known, name));
}

export function distinctNames(names: readonly string[]): string[] {
  return names.filter((name, index) => !hasName(names.slice(0, index), name));
}

/** Whether `name` can name a workflow of the queue, such as a worker. */
export function isWorkflowName(name: string): boolean {
  return /^[A-Za-z0-9][\w.-]{0,99}$/.test(name);
}

/** One cycle in a graph given as each node's predecessors, or undefined. It is iterative: a chain may be long. */
export function findCycle(predecessors: ReadonlyMap<string, readonly string[]>): string[] | undefined {
  const cleared = new Set<string>();
  for (const start of predecessors.keys()) {
    const path = [{ id: start, next: 0 }];
    const onPath = new Set([start]);
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const id = predecessors.get(step.id)?.[step.next++];
      if (id === undefined) {
        cleared.add(step.id);
        onPath.delete(step.id);
        path.pop();
      } else if (onPath.has(id)) {
        const ids = path.map((entry) => entry.id);
        return [...ids.slice(ids.indexOf(id)), id];
      } else if (!cleared.has(id)) {
        path.push({ id, next: 0 });
        onPath.add(id);
      }
    }
  }
  return undefined;
}

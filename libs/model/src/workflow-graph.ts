export interface GraphStep {
  name: string;
  needs?: string[];
}

/** Finds a cycle among the steps. Each name in the result needs the next, and the last repeats the first. */
export function findCycle(steps: GraphStep[]): string[] | undefined {
  const unvisited = new Map(steps.map(({ name, needs = [] }) => [name, needs]));
  const visit = (names: string[], path: string[]): string[] | undefined => {
    for (const name of names) {
      if (path.includes(name)) return [...path.slice(path.indexOf(name)), name];
      const needs = unvisited.get(name);
      unvisited.delete(name);
      const cycle = needs && visit(needs, [...path, name]);
      if (cycle) return cycle;
    }
    return undefined;
  };
  return visit([...unvisited.keys()], []);
}

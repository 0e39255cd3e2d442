import { type Graph, keyOf, type Link, type Port } from './graph';

/** A column, and the columns that its value is made from. */
export interface Origin {
  port: Port;
  from: Origin[];
}

/** Returns the links that lead to and from a column, as far as its value goes. For a node, those that it has itself. */
export function linksThrough({ links }: Graph, port: Port): Set<Link> {
  if (port.column === undefined)
    return new Set(links.filter(({ to, kind }) => to.node === port.node && kind !== 'value'));
  const found = new Set<Link>();
  for (const [near, far] of [['to', 'from'] as const, ['from', 'to'] as const]) {
    const reached = new Set([keyOf(port)]);
    for (const key of reached) {
      for (const link of links.filter((one) => keyOf(one[near]) === key)) {
        found.add(link);
        if (link.kind === 'value') reached.add(keyOf(link[far]));
      }
    }
  }
  return found;
}

/** Traces a column back to the sources. A column that is met again is not traced again, so a cycle ends. */
export function originOf(graph: Graph, port: Port, seen = new Set<string>()): Origin {
  if (seen.has(keyOf(port))) return { port, from: [] };
  seen.add(keyOf(port));
  const inputs = graph.links.filter(({ to, kind }) => kind === 'value' && keyOf(to) === keyOf(port));
  return { port, from: inputs.map(({ from }) => originOf(graph, from, seen)) };
}

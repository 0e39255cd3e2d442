import { listsBy } from '#model';

/** The child must come after the parent. */
export interface Dependency<Node> {
  parent: Node;
  child: Node;
}

/**
 * Groups the nodes that depend on each other in a cycle, and puts each group after the groups of its parents. This is
 * Kosaraju's algorithm, without recursion, since a chain may be thousands of tables long.
 */
export function cyclesInOrder<Node>(nodes: Node[], dependencies: Dependency<Node>[]): Node[][] {
  const children = listsBy(dependencies, ({ parent }) => parent);
  const parents = listsBy(dependencies, ({ child }) => child);
  const visited = new Set<Node>();
  const finished: Node[] = [];
  for (const root of nodes.toReversed()) {
    const stack = [{ node: root, isEntered: false }];
    for (let top = stack.pop(); top; top = stack.pop()) {
      if (top.isEntered) finished.push(top.node);
      if (top.isEntered || visited.has(top.node)) continue;
      visited.add(top.node);
      stack.push({ node: top.node, isEntered: true });
      for (const { child } of children.get(top.node) ?? []) stack.push({ node: child, isEntered: false });
    }
  }
  return finished.reverse().flatMap((root) => {
    if (!visited.delete(root)) return [];
    const group = [root];
    for (const node of group) {
      for (const { parent } of parents.get(node) ?? []) if (visited.delete(parent)) group.push(parent);
    }
    return [group];
  });
}

/**
 * Puts parents before their children. Where a cycle prevents that, a child goes first whose remaining dependencies are
 * all ones that `mayBreak`. If there is none, `unbreakable` has the dependencies of a cycle, and the order ignores one.
 */
export function parentsFirst<Node, Edge extends Dependency<Node>>(
  nodes: Node[],
  dependencies: Edge[],
  mayBreak: (dependency: Edge) => boolean,
): { order: Node[]; unbreakable: Edge[] } {
  const required = dependencies.filter((dependency) => !mayBreak(dependency));
  const cycles = cyclesInOrder(nodes, required);
  const cycle = new Set(cycles.find(({ length }) => length > 1));
  if (cycle.size > 0) {
    return {
      order: cycles.flat(),
      unbreakable: required.filter(({ parent, child }) => cycle.has(parent) && cycle.has(child)),
    };
  }
  const byParent = listsBy(dependencies, ({ parent }) => parent);
  const byChild = listsBy(dependencies, ({ child }) => child);
  const waiting = new Map(nodes.map((node) => [node, byChild.get(node)?.length ?? 0]));
  const ready = nodes.filter((node) => waiting.get(node) === 0);
  // The first node of this order that is not placed yet has no required parent left to wait for.
  const fallback = cycles.flat().reverse();
  const order = new Set<Node>();
  for (let node = ready.pop() ?? fallback.pop(); node !== undefined; node = ready.pop() ?? fallback.pop()) {
    if (order.has(node)) continue;
    order.add(node);
    for (const { child } of byParent.get(node) ?? []) {
      waiting.set(child, (waiting.get(child) ?? 0) - 1);
      if (waiting.get(child) === 0) ready.push(child);
    }
  }
  return { order: [...order], unbreakable: [] };
}

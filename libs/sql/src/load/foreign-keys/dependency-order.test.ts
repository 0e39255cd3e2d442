import { expect, test } from 'vitest';
import { cyclesInOrder, parentsFirst } from './dependency-order.js';

const nodes = Array.from({ length: 50_000 }, (_, node) => node);
const chain = nodes.slice(1).map((node) => ({ parent: node, child: node - 1 }));
const closing = { parent: 0, child: nodes.length - 1 };

test('a chain of any length is put in order', () => {
  expect(cyclesInOrder(nodes, chain).join()).toBe(nodes.toReversed().join());
});

test('a cycle is one group, and is broken only where it may be', () => {
  const cycle = [...chain, closing];
  expect(cyclesInOrder(nodes, cycle)).toHaveLength(1);
  expect(parentsFirst(nodes, cycle, (one) => one === closing).order.join()).toBe(nodes.toReversed().join());
  expect(parentsFirst(nodes, cycle, () => false).unbreakable).toHaveLength(cycle.length);
});

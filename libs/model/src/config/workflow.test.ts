import fc from 'fast-check';
import { expect, test } from 'vitest';
import { advanceGraph, type StepStatus } from '../workflow-graph.js';
import { checkConfig, showPath } from './problems.js';
import { workflowSchema } from './workflow.js';

const step = (name: string, ...needs: string[]) => ({ name, needs });

test.each([
  [
    { mappings: [step('x', 'a'), step('a', 'b'), step('b', 'a')] },
    'mappings[1].needs: makes a cycle: a needs b needs a',
  ],
  [{ mappings: [step('a', 'a')] }, 'mappings[0].needs: makes a cycle: a needs a'],
  [
    { mappings: [step('orders'), step('b', 'order')] },
    'mappings[1].needs[0]: the workflow has no mapping "order"; did',
  ],
  [{ mappings: [step('a'), step('a')] }, 'mappings[1].name: "a" is in the workflow twice'],
  [{ mappings: [] }, 'mappings: must name a mapping'],
])('%j is refused', (workflow, refusal) => {
  const { problems = [] } = checkConfig(workflowSchema, { name: 'w', ...workflow });
  expect(problems.map(({ path, message }) => `${showPath(path)}: ${message}`)).toEqual([
    expect.stringContaining(refusal),
  ]);
});

test('a graph is refused if it would get stuck, and otherwise runs just the steps whose needs succeed', () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  const needs = fc.array(fc.subarray(names, { maxLength: 2 }), { minLength: 5, maxLength: 5 });
  const property = fc.property(needs, fc.subarray(names), fc.boolean(), (lists, failing, onlyLater) => {
    const steps = names.map((name, at) => step(name, ...lists[at].filter((need) => !onlyLater || need > name)));
    const play = (failed: string[]): Record<string, StepStatus> => {
      const statuses: Record<string, StepStatus> = Object.fromEntries(names.map((name) => [name, 'waiting']));
      for (let round = 0; round <= names.length; round++) {
        const { start, skip } = advanceGraph(steps, ({ name }) => statuses[name]);
        for (const { name } of start) statuses[name] = failed.includes(name) ? 'failed' : 'succeeded';
        for (const skipped of skip) statuses[skipped.step.name] = 'cancelled';
      }
      return statuses;
    };
    const stuck = Object.values(play([])).includes('waiting');
    expect(workflowSchema.safeParse({ name: 'w', mappings: steps }).success).toBe(!stuck);
    const statuses = play(failing);
    for (const { name, needs } of stuck ? [] : steps) {
      const own = failing.includes(name) ? 'failed' : 'succeeded';
      expect(statuses[name]).toBe(needs.every((need) => statuses[need] === 'succeeded') ? own : 'cancelled');
    }
  });
  fc.assert(property, { seed: 6, numRuns: 300 });
});

import fc from 'fast-check';
import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { workflowSchema } from '#model';
import { runTree } from './workflow-runner.js';

const NAMES = ['a', 'b', 'c', 'd', 'e'];

/** Gives the status of each step, under a host that ends each run as soon as it begins. */
async function play(workflow, failing: string[]): Promise<Record<string, string>> {
  const statuses = {};
  const host = {
    inTurn: pLimit(2),
    environment: {},
    async begin([{ id }]) {
      statuses[id] = failing.includes(id) ? 'failed' : 'succeeded';
      return [];
    },
    skip: async ({ spec }) => void (statuses[spec.id] = 'cancelled'),
    endParent: async () => undefined,
    statusOf: async (id) => statuses[id],
  };
  const children = workflow.mappings.map(({ name, needs }) => ({
    spec: { id: name, mapping: { name, source: {} } },
    needs,
  }));
  await runTree({ spec: { id: 'w', workflow, options: {} }, children }, host);
  return statuses;
}

test('a graph is refused if it would get stuck, and otherwise runs just the steps whose needs succeed', async () => {
  const needs = fc.array(fc.subarray(NAMES, { maxLength: 2 }), { minLength: 5, maxLength: 5 });
  const property = fc.asyncProperty(needs, fc.subarray(NAMES), fc.boolean(), async (lists, failing, onlyLater) => {
    const steps = NAMES.map((name, at) => ({ name, needs: lists[at].filter((need) => !onlyLater || need > name) }));
    const canStart = (step, depth = 0): boolean =>
      depth < NAMES.length && step.needs.every((need) => canStart(steps[NAMES.indexOf(need)], depth + 1));
    const { data: workflow } = workflowSchema.safeParse({ name: 'w', mappings: steps });
    expect(workflow !== undefined).toBe(steps.every((step) => canStart(step)));
    if (!workflow) return;
    const statuses = await play(workflow, failing);
    for (const { name, needs } of steps) {
      const own = failing.includes(name) ? 'failed' : 'succeeded';
      expect(statuses[name]).toBe(needs.every((need) => statuses[need] === 'succeeded') ? own : 'cancelled');
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 300 });
});

import { expect, test } from 'vitest';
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

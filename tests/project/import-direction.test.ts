import { ESLint } from 'eslint';
import typescript from 'typescript-eslint';
import { expect, test } from 'vitest';

// These rules need no types, which take long to load.
const eslint = new ESLint({ overrideConfig: typescript.configs.disableTypeChecked });

test.each([
  ['libs/engine', "export * from '#staging';", 0],
  ['libs/engine', "export * from '#connectors';", 1],
  ['libs/model', "export * from '#sql';", 1],
  ['libs/metadata', "await import('#platform');", 1],
  ['services/loader', "export * from '../../extractor/src/index.js';", 1],
])('lint finds in %s, for %s, %i faults', async (project, code, faults) => {
  const [{ messages }] = await eslint.lintText(code, { filePath: `${project}/src/index.ts` });
  expect(messages.map(({ ruleId }) => ruleId)).toEqual(Array(faults).fill(expect.stringMatching(/^no-restricted/)));
});

test.each([
  ['libs/model/src/error.ts', "export * from './registry.js';", ['imports/no-cycle']],
  ['libs/model/src/error.ts', "export type * from './registry.js';", ['imports/no-cycle']],
  ['libs/model/src/error.ts', "await import('./index.js');", ['imports/no-cycle']],
  ['libs/connectors/src/redshift/index.ts', "export * from '../postgres/errors.js';", []],
  ['libs/connectors/src/oracle/index.ts', "export * from '../postgres/errors.js';", ['imports/connectors-apart']],
  ['libs/connectors/src/oracle/index.ts', "export type * from '../mysql/settings.js';", ['imports/connectors-apart']],
])('lint finds in %s, for %s: %j', async (filePath, code, rules) => {
  const [{ messages }] = await eslint.lintText(code, { filePath });
  expect(messages.map(({ ruleId }) => ruleId)).toEqual(rules);
});

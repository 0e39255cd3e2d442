import { suggestion } from '../names.js';
import { findCycle } from '../workflow-graph.js';
import { drivingEntryOf } from './destinations.js';
import { isAlwaysPresent, type SourceEntry, type TransformStep } from './joins.js';
import { type ConfigProblem, type SettingRule, problemsOf } from './problems.js';
import type { WrittenInput } from './written-mapping.js';

/** Finds the problems in `source.from`, `steps` and `computed` that show without reading their SQL. */
export function joinProblems(mapping: WrittenInput): ConfigProblem[] {
  const { source, steps = [], computed = [] } = mapping;
  const stepNames = steps.map(({ name }) => name);
  const cycle = findCycle(steps.map(({ name, from }) => ({ name, needs: from.flatMap(({ step }) => step ?? []) })));
  return problemsOf([
    ...entryRules('source.from', source.from ?? [], stepNames),
    ...positionRules(mapping),
    ...repeatedNames('computed', computed),
    ...repeatedNames('steps', steps),
    ...steps.flatMap((step, index) => stepRules(`steps.${index}`, step, stepNames)),
    [`steps.${stepNames.indexOf(cycle?.[0] ?? '')}.from`, cycle, `makes a cycle: ${cycle?.join(' reads ')}`],
  ]);
}

function entryRules(path: string, entries: SourceEntry[], steps: string[]): SettingRule[] {
  const aliases = entries.map(({ alias }) => alias.toLowerCase());
  return entries.flatMap((entry, index): SettingRule[] => {
    const { alias, connection, table, query, step, join, condition } = entry;
    const at = `${path}.${index}`;
    const origins = [table, query, step].filter((given) => given !== undefined);
    return [
      [at, origins.length !== 1, 'needs one of "table", "query" and "step"'],
      [at, step === undefined && connection === undefined, 'needs "connection"'],
      ...(['connection', 'schema', 'file', 'split'] as const).map((field): SettingRule => [
        `${at}.${field}`,
        step !== undefined && entry[field],
        'cannot go with "step"',
      ]),
      [`${at}.step`, step && !steps.includes(step), `there is no step "${step}"${suggestion(step ?? '', steps)}`],
      [`${at}.table`, table?.includes('*'), 'cannot be a wildcard here'],
      [`${at}.alias`, aliases.indexOf(alias.toLowerCase()) < index, `an earlier entry is also named "${alias}"`],
      [at, index === 0 && (join ?? condition), 'is the first, so it takes no "join" or "condition"'],
      [at, index > 0 && condition === undefined, 'needs "condition"; with 1 = 1 every row joins every other'],
    ];
  });
}

function stepRules(path: string, { from, computed = [], columns }: TransformStep, steps: string[]): SettingRule[] {
  const ofTargets = ['type', 'title', 'width', 'insert', 'update', 'checkNull', 'mask'] as const;
  return [
    ...entryRules(`${path}.from`, from, steps),
    ...repeatedNames(`${path}.computed`, computed),
    ...repeatedNames(`${path}.columns`, columns),
    ...columns.flatMap((column, index): SettingRule[] => [
      [`${path}.columns.${index}.at`, column.at === 'target', 'a step has no target'],
      ...ofTargets.map((field): SettingRule => [
        `${path}.columns.${index}.${field}`,
        column[field] !== undefined,
        "applies to a mapping's columns, not to a step's",
      ]),
    ]),
  ];
}

/**
 * Checks a join that reads one entry incrementally. Every output row must come from a new row of that entry, since
 * otherwise a partly joined row would overwrite a complete one.
 */
function positionRules(mapping: WrittenInput): SettingRule[] {
  const { from = [] } = mapping.source;
  const driver = drivingEntryOf(mapping);
  if (!driver) return [];
  const index = from.indexOf(driver);
  const at = `source.from.${index}`;
  const positions = [mapping.incremental, ...from.flatMap(({ incremental, changes }) => [incremental, changes])];
  const loads = (mapping.targets ?? [mapping]).map(({ load = mapping.load }) => load);
  return [
    ['source.from', positions.filter(Boolean).length > 1, 'only one entry may have "incremental" or "changes"'],
    [at, driver.step, 'is a step, which is always read whole'],
    [
      at,
      !isAlwaysPresent(from, index),
      'is read in part, so it must be in every row of the join; put it first, and join the rest to it',
    ],
    [`${at}.query`, driver.changes && driver.query, 'a change feed is read from a "table"'],
    [
      `${at}.changes`,
      driver.changes && !loads.some((load = driver.changes) => load === driver.changes || load === 'scd2'),
      `needs load: ${driver.changes} or scd2`,
    ],
  ];
}

function repeatedNames(path: string, items: { name: string }[]): SettingRule[] {
  const names = items.map(({ name }) => name.toLowerCase());
  return items.map(({ name }, index) => [
    `${path}.${index}.name`,
    names.indexOf(name.toLowerCase()) < index,
    `an earlier one is also named "${name}"`,
  ]);
}

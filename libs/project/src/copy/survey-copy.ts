import { checkSource, type Connections, expandMapping, type ForeignTable, foreignTableOf } from '#engine';
import {
  itemAt,
  keepsPosition,
  type Mapping,
  matchesKeys,
  rulesOf,
  MillraceError,
  type NotCarried,
  showTableName,
  type WrittenMapping,
} from '#model';
import { connectionsOf, type LoadedProject } from '../load-project.js';
import { chooseLoad, nameOf } from './choose-load.js';
import { chooseTables, type Ends } from './choose-tables.js';
import type { CopyChoices } from './copy-request.js';
import { forEveryTable, type SurveyedTable, surveyTables } from './survey-tables.js';

/** A copy whose tables and loads have been chosen, and which has changed nothing yet. */
export interface SurveyedCopy {
  project: LoadedProject;
  tables: CopiedTable[];
  /** The source's tables that are read whole every time, since they have no key. */
  keyless: string[];
  /** What is left out, beyond all that the runs report. */
  notCarried: NotCarried[];
  /** Checks the keys, cursors and change logs of the source, and the login's rights in the target. */
  findObstacles(): Promise<MillraceError[]>;
}

export interface CopiedTable {
  mapping: Mapping;
  /** Its name in the source. */
  name: string;
  estimatedRows?: number;
  /** Set if its target is a table that the copy may load only with `--replace`. */
  foreign?: ForeignTable;
  /** Whether its state must be reset first, since `--replace` takes the table from a cutover or another source. */
  isTakenOver: boolean;
  /** Whether `--replace` must empty it first, since it may hold a key twice, and a merge would keep both rows. */
  needsEmptying: boolean;
}

export interface CopySurroundings {
  ends: Ends;
  connections: Connections;
  cancel: AbortSignal;
  /** Checks the copy's mapping, and makes the project that holds it. */
  projectOf(mapping: WrittenMapping): Promise<LoadedProject>;
}

/** Looks at both ends, and makes the copy's mapping. */
export async function surveyCopy(request: CopyChoices, surroundings: CopySurroundings): Promise<SurveyedCopy> {
  const { ends, connections, cancel } = surroundings;
  const tests = await Promise.allSettled([connections.test(ends.source.name), connections.test(ends.target.name)]);
  for (const test of tests) if (test.status === 'rejected') throw test.reason;

  const chosen = await chooseTables(request, ends, connections);
  const surveyed = await surveyTables(await expandMapping(chosen.mapping, connections), ends.source.name, connections);
  refuseOwnSource(surveyed);
  const { mapping, keyless } = chooseLoad(request, ends, chosen, surveyed, connections);
  const project = await surroundings.projectOf(mapping);
  const byName = new Map(surveyed.map((table) => [table.mapping.name, table]));
  const tables = (await expandMapping(itemAt(project.mappings, 0), connectionsOf(project, cancel))).flatMap((one) => {
    const table = byName.get(one.name);
    return table ? { ...table, mapping: one } : [];
  });

  const foreign = await forEveryTable(
    tables.map((table) => table.mapping),
    async (one, index) => {
      const { source, target } = itemAt(tables, index);
      const isKnown = source.identity !== '' || target.states.length === 0;
      const described = isKnown
        ? source
        : await connections.withSource(ends.source.name, (files) => files.describe(one.source));
      const guarded = request.replace ? { ...one, options: { ...one.options, ownTablesOnly: true } } : one;
      return foreignTableOf(guarded, target, described);
    },
  );
  return {
    project,
    tables: tables.map((table, index) => ({
      mapping: table.mapping,
      name: nameOf(table),
      estimatedRows: table.estimatedRows,
      foreign: foreign[index],
      isTakenOver: request.replace === true && foreign[index] !== undefined && table.target.states.length > 0,
      needsEmptying: request.replace === true && foreign[index] !== undefined && mayRepeatKeys(table),
    })),
    keyless,
    notCarried: (mapping.target?.structure === 'full' ? [] : chosen.views).map((view) => ({
      kind: 'view',
      name: showTableName(view),
      reason: 'only tables are copied to this target; to copy the rows of a view, name it with --table',
    })),
    findObstacles: () => findObstacles(request, tables, surroundings),
  };
}

function mayRepeatKeys({ mapping, source, target }: SurveyedTable): boolean {
  const { ifAbsent, ifDeleted } = rulesOf(mapping);
  const key = (Array.isArray(mapping.key) ? mapping.key : source.primaryKey).map((name) => name.toLowerCase());
  const isUnique = Object.values(target.constraints).some((names) =>
    names.every((name) => key.includes(name.toLowerCase())),
  );
  return (ifDeleted ?? ifAbsent) === 'delete' && !target.isEmpty && !isUnique;
}

function refuseOwnSource(tables: SurveyedTable[]): void {
  const read = new Set(tables.map(({ source }) => source.location));
  const own = tables.find(({ target }) => target.location !== undefined && read.has(target.location));
  if (!own) return;
  throw new MillraceError(
    'invalid_config',
    `the source and the target are the same: ${showTableName(own.target.table)} would be copied onto itself; ` +
      'name another target, or add --target-schema',
  );
}

async function findObstacles(
  request: CopyChoices,
  tables: SurveyedTable[],
  { ends, connections }: CopySurroundings,
): Promise<MillraceError[]> {
  const obstacles: MillraceError[] = [];
  const note = (error: unknown): void => void obstacles.push(MillraceError.from(error));
  const checked = tables.filter(
    ({ mapping, source }) =>
      keepsPosition(mapping) ||
      request.key !== undefined ||
      (matchesKeys(rulesOf(mapping)) && source.primaryKey.length === 0),
  );
  await forEveryTable(
    checked.map(({ mapping }) => mapping),
    (mapping, index) => checkSource(mapping, itemAt(checked, index).target, connections),
  ).catch(note);
  const targets = tables.map(({ target }) => target);
  await connections.withTarget(ends.target.name, async (target) => target.checkRights?.(targets), 'read').catch(note);
  return obstacles;
}

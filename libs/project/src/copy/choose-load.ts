import type { ConnectionFacts } from '#engine';
import {
  isWildcard,
  LOAD_TYPES,
  type LoadType,
  matchesKeys,
  MillraceError,
  onlyAdds,
  type Override,
  showTableName,
  type WrittenMapping,
} from '#model';
import type { ChosenTables, Ends } from './choose-tables.js';
import type { CopyChoices } from './copy-request.js';
import type { SurveyedTable } from './survey-tables.js';

/** While following, tables without a key are read again this often if they have few rows. */
const SMALL_REPEAT = { rows: 100_000, interval: '5s' };

export interface ChosenLoad {
  mapping: WrittenMapping;
  /** The tables that are read whole every time, since they have no key for the load of the others. */
  keyless: string[];
}

/** Gives the mapping its load and its structure. */
export function chooseLoad(
  request: CopyChoices,
  ends: Ends,
  chosen: ChosenTables,
  tables: SurveyedTable[],
  facts: ConnectionFacts,
): ChosenLoad {
  const wanted = request.load ?? defaultLoadOf(request, ends, tables, facts);
  const mayFallBack = request.load === undefined || ['mirror', 'cdc', 'change_tracking'].includes(wanted);
  const keyless =
    matchesKeys(LOAD_TYPES[wanted]) && mayFallBack && !request.key
      ? tables.filter(({ source }) => source.primaryKey.length === 0)
      : [];
  const load = keyless.length === tables.length ? 'full_refresh' : wanted;
  const { reads } = LOAD_TYPES[load];
  if (request.cursor !== undefined && reads !== 'new range' && reads !== 'either') {
    const cause =
      load === wanted ? `cannot go with --load ${load}` : 'needs --key, since the source has no primary key';
    throw new MillraceError('invalid_config', `--cursor ${cause}; to only add rows, use --load incremental_insert`);
  }
  const byFile = reads === 'new range' && facts.isFolder(ends.source.name) ? ({ by: 'file' } as const) : undefined;
  const incremental = request.cursor === undefined ? byFile : { column: request.cursor };
  if (reads === 'new range' && !incremental) throw new MillraceError('invalid_config', `--load ${load} needs --cursor`);

  const addsToTable = onlyAdds(LOAD_TYPES[load]) && !facts.writesFiles(ends.target.name);
  const ownTablesOnly = request.replace || addsToTable ? undefined : true;
  const options = { auditColumns: false, ownTablesOnly, ...optionsOf(load, ends, facts) };
  const views = chosen.tables.filter(({ kind }) => kind === 'view');
  const isFull = facts.canCarryStructure(ends.source.name, ends.target.name) && views.length < tables.length;
  const repeated = load === 'cdc' ? keyless : [];
  const areSmall = repeated.every(({ estimatedRows = Infinity }) => estimatedRows < SMALL_REPEAT.rows);

  const mapping: WrittenMapping = {
    ...chosen.mapping,
    target: { connection: ends.target.name, ...chosen.mapping.target, structure: isFull ? 'full' : undefined },
    load,
    key: request.key,
    incremental,
    options,
    follow: repeated.length > 0 && areSmall ? { interval: SMALL_REPEAT.interval } : undefined,
  };
  const names = load === wanted ? keyless.map(nameOf) : tables.map(nameOf);
  if (!isWildcard(mapping)) return { mapping, keyless: names };
  const overrides: Override[] = [
    { tables: load === wanted ? names : [], load: 'full_refresh' },
    { tables: isFull ? views.map(showTableName) : [], target: { structure: 'columns' } },
  ];
  const used = overrides.filter((override) => override.tables.length > 0);
  return { mapping: { ...mapping, overrides: used.length > 0 ? used : undefined }, keyless: names };
}

function defaultLoadOf(request: CopyChoices, ends: Ends, tables: SurveyedTable[], facts: ConnectionFacts): LoadType {
  if (!facts.runsSql(ends.target.name)) return request.cursor === undefined ? 'full_refresh' : 'incremental_insert';
  if (request.cursor !== undefined) return 'incremental_upsert';
  // A copy that was followed goes on from the log, or its slot would be left behind.
  const wasFollowed = tables.some(({ mapping, target }) =>
    target.states.some((state) => state.mapping === mapping.name && state.position?.kind === 'log'),
  );
  return (request.follow || wasFollowed) && ends.source.connector.source?.feeds?.includes('cdc') ? 'cdc' : 'mirror';
}

function optionsOf(load: LoadType, ends: Ends, facts: ConnectionFacts): WrittenMapping['options'] {
  const readsFeed = load === 'cdc' || load === 'change_tracking';
  const compares = load === 'cdc' || (load === 'mirror' && facts.runsSql(ends.source.name));
  return {
    ...(readsFeed && { onDelete: 'delete', changeTypeColumn: false }),
    // A copy's tables hold nothing but the source's rows, so the limit on deletes has nothing to protect.
    ...(compares && { compareFirst: true, maxDeletePercent: 100 }),
  };
}

export function nameOf({ mapping: { source } }: Pick<SurveyedTable, 'mapping'>): string {
  return showTableName({ schema: source.schema, name: source.table ?? '' });
}

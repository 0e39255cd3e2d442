import { stat } from 'node:fs/promises';
import { type Column, type ColumnType, type NativeType, NO_VALUES, showValue, TEXT } from '#connector-api';
import { MIXED } from './dialect.js';
import type { SqliteSession } from './session.js';
import { HOLD_SNAPSHOT, RELEASE_SNAPSHOT, storedTable } from './stored-table.js';
import { anyText, hasType, hasZone } from './text-form.js';
import { ANY_DECIMAL, BINARY, declarationOf, declaredType, FLOAT, INTEGER } from './types.js';

/** A query may have 2,000 aggregates, and a column needs up to nine. */
const COLUMNS_PER_SCAN = 200;
/** A file's time is coarser than the clock, so a write may not show in it if another was this recent. */
const SETTLED_MS = 50;
const FIRST_ROWS = 100;
const EXAMPLE_CHARACTERS = 1000;
const MOST_REMEMBERED = 500;

/** The results of scans, by the state of the file and the query. A run describes each table several times. */
const remembered = new Map<string, unknown>();

/** A type that a column gets if all its values meet the condition. */
interface Candidate {
  type: ColumnType;
  holds: (value: string) => string;
}

/** Finds the type that holds every value of a column. SQLite lets any column hold any value. */
export class ValueSurvey {
  private readonly retyped = new WeakMap<NativeType, { name: string; declaration: string; kind: string }>();
  private readonly usual = new WeakSet<NativeType>();

  constructor(private readonly session: SqliteSession) {}

  /** Returns the columns with the types of their values. `rows` is a table, or a query in parentheses. */
  async typed(columns: Column[], rows: string, table?: string): Promise<Column[]> {
    const all = columns.map(({ native }) => candidatesFor(declaredType(native.name)));
    const early = await this.scan(columns, `(SELECT * FROM ${rows} LIMIT ${FIRST_ROWS})`, (at) => all[at] ?? []);
    const candidates = all.map((own, at) => own.filter((_, index) => early[at]?.[index] === '1'));
    // The first rows mostly show the type, so the others are tried in a second scan, and only where needed.
    const likely = columns.map(({ name }, at) => ({ name, type: candidates[at]?.[0]?.type ?? TEXT }));
    const usual = table === undefined ? [] : await this.scanPages(table, likely);
    const scanned = await this.scan(columns, rows, (at) => (usual[at] ? [] : (candidates[at]?.slice(0, 1) ?? [])));
    const first = scanned.map((digit, at) => (usual[at] ? '1' : digit));
    const rest = await this.scan(columns, rows, (at) => (first[at] === '1' ? [] : (candidates[at]?.slice(1) ?? [])));
    return columns.map((column, at) => {
      const found = `${first[at]}${rest[at]}`.indexOf('1');
      const typed = this.withType(column, candidates[at]?.[found]?.type);
      if (usual[at]) this.usual.add(typed.native);
      return typed;
    });
  }

  /** Whether the column was found in its table's pages with only such values as can be read from there. */
  isUsual({ native }: Column): boolean {
    return this.usual.has(native);
  }

  /** `shown` has the column's SQL, and the `FROM … WHERE …` of the rows from which the warning may show a value. */
  async warningFor({ native }: Column, shown?: { value: string; from: string }): Promise<string | undefined> {
    const retyped = this.retyped.get(native);
    if (!retyped) return undefined;
    const { name, declaration, kind } = retyped;
    const declared = declaredType(declaration);
    const problem = declared ? `is declared ${declaration} but holds other values` : 'holds values of several types';
    const [example] = shown ? await this.query(exampleQuery(shown.value, shown.from, declared)) : [];
    const suchAs = example === undefined ? '' : `, such as ${showValue(example)}`;
    return `column "${name}" ${problem}${suchAs}, so it is read as ${kind}`;
  }

  private withType(column: Column, found: ColumnType | undefined): Column {
    const { name, native } = column;
    const declared = declaredType(native.name);
    const type = found ?? TEXT;
    if (found && JSON.stringify(found) === JSON.stringify(declared)) return column;
    const isMixed = !found || (type.kind === 'text' && declared !== undefined && declared.kind !== 'text');
    const own = {
      ...native,
      builtIn: false,
      name: isMixed ? (native.name || 'ANY') + MIXED : (declarationOf(type) ?? 'TEXT'),
    };
    const isExpected = declared ? declared.kind === 'timestamp' && type.kind === 'timestamptz' : found !== undefined;
    if (!isExpected) this.retyped.set(own, { name, declaration: native.name, kind: type.kind });
    return { ...column, type, native: own };
  }

  /** This is several times faster than a scan in SQL, which is left with the columns that have an unusual value. */
  private scanPages(table: string, columns: Pick<Column, 'name' | 'type'>[]): Promise<boolean[]> {
    const { session } = this;
    return this.remember([table, columns], async () => {
      await session.execute(HOLD_SNAPSHOT);
      const usual = await session.call('survey', await storedTable(session, table, columns));
      await session.execute(RELEASE_SNAPSHOT);
      return usual;
    });
  }

  /** Returns for each column a digit for each of its candidates, which is 1 if no value speaks against it. */
  private async scan(columns: Column[], rows: string, candidatesAt: (at: number) => Candidate[]): Promise<string[]> {
    const names = columns.map((_, at) => `v${at}`);
    const tested = names.flatMap((value, at) => {
      const digits = candidatesAt(at).map(
        ({ holds }) => `(count(*) FILTER (WHERE CASE WHEN ${value} IS NULL OR ${holds(value)} THEN 0 ELSE 1 END) = 0)`,
      );
      return digits.length > 0 ? { at, digits: `concat(${digits.join(', ')})` } : [];
    });
    const results = columns.map(() => '');
    for (let start = 0; start < tested.length; start += COLUMNS_PER_SCAN) {
      const some = tested.slice(start, start + COLUMNS_PER_SCAN);
      const found = await this.query(
        `WITH _millrace_rows (${names.join(', ')}) AS (SELECT * FROM ${rows}) SELECT ${some.map(({ digits }) => digits).join(', ')} FROM _millrace_rows`,
      );
      for (const [index, { at }] of some.entries()) results[at] = found[index] ?? '';
    }
    return results;
  }

  private query(sql: string): Promise<string[]> {
    return this.remember(sql, async () => (await this.session.query(sql)).flat().map(String));
  }

  private async remember<Result>(question: unknown, scan: () => Promise<Result>): Promise<Result> {
    const { path } = this.session;
    const files = await Promise.all([path, `${path}-wal`].map((file) => stat(file).catch(() => undefined)));
    // Every session makes an empty log anew.
    const written = files.flatMap((file) => (file?.size ? file : []));
    const key = JSON.stringify([path, written.map(({ ino, size, ctimeMs }) => [ino, size, ctimeMs]), question]);
    const isSettled = written.every(({ ctimeMs }) => Date.now() - ctimeMs > SETTLED_MS);
    const result = (remembered.get(key) as Result | undefined) ?? (await scan());
    if (remembered.size >= MOST_REMEMBERED) remembered.clear();
    if (isSettled) remembered.set(key, result);
    return result;
  }
}

/** Selects the first value that lacks the declared type, or else the type of the column's first value. */
function exampleQuery(value: string, from: string, declared: ColumnType | undefined): string {
  const values = `${from} AND ${value} IS NOT NULL`;
  const fits = declared ? hasType(value, declared) : `typeof(${value}) = (SELECT typeof(${value}) ${values} LIMIT 1)`;
  return `SELECT substr(${anyText(value)}, 1, ${EXAMPLE_CHARACTERS}) ${values} AND (${fits}) IS NOT TRUE LIMIT 1`;
}

/** Lists the types to try, best first. A column that has none of them is text. */
function candidatesFor(declared: ColumnType | undefined): Candidate[] {
  const of = (type: ColumnType): Candidate => ({ type, holds: (value) => hasType(value, type) });
  const isNumber = (value: string): string => `typeof(${value}) IN ('integer', 'real')`;
  const numbers = [of(INTEGER), { type: ANY_DECIMAL, holds: isNumber }];
  const blobs: Candidate = { type: BINARY, holds: (value) => `typeof(${value}) = 'blob'` };
  const moments = (precision: number): Candidate[] => {
    const zoneless = of({ kind: 'timestamp', precision });
    return [
      { ...zoneless, holds: (value) => `NOT ${hasZone(value)} AND ${zoneless.holds(value)}` },
      of({ kind: 'timestamptz', precision }),
    ];
  };
  const byValues = [
    of(INTEGER),
    { type: FLOAT, holds: (value: string) => `typeof(${value}) = 'real'` },
    ...numbers.slice(1),
    blobs,
    of(TEXT),
  ];
  if (!declared) return [{ type: NO_VALUES, holds: () => '0' }, ...byValues];
  switch (declared.kind) {
    case 'decimal':
      return [of(declared), of(ANY_DECIMAL), blobs, of(TEXT)];
    case 'integer':
      return [...numbers, blobs, of(TEXT)];
    case 'date':
      return [of(declared), ...moments(6), ...byValues];
    case 'timestamp':
      return [...moments(declared.precision), ...(declared.precision < 6 ? moments(6) : []), ...byValues];
    default:
      return [of(declared), ...byValues];
  }
}

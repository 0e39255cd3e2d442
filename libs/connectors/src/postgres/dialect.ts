import { type Column, type ColumnType, TEXT, type ValueLimits } from '#model';
import { Dialect } from '#sql';
import { asNumber, numericTypeOf } from './money.js';

const PLAIN_TYPES: Record<string, ColumnType> = {
  boolean: { kind: 'boolean' },
  smallint: { kind: 'integer', bits: 16 },
  integer: { kind: 'integer', bits: 32 },
  bigint: { kind: 'integer', bits: 64 },
  real: { kind: 'float', bits: 32 },
  'double precision': { kind: 'float', bits: 64 },
  text: TEXT,
  bpchar: TEXT,
  bytea: { kind: 'binary' },
  date: { kind: 'date' },
  uuid: { kind: 'uuid' },
  json: { kind: 'json' },
  jsonb: { kind: 'json' },
};

const TEMPORAL_TYPES = {
  time: 'time without time zone',
  timestamp: 'timestamp without time zone',
  timestamptz: 'timestamp with time zone',
} as const;

const MAX_FRACTION_DIGITS = 6;
const MAX_NUMERIC_PRECISION = 1000;

/** The dialect of PostgreSQL. Type names are written as `format_type` returns them. */
class PostgresDialect extends Dialect {
  readonly system = 'postgres';
  readonly rowId = 'ctid';
  readonly textType = 'text';
  override readonly promotesWorkTables = true;
  override readonly hasSavepoints = true;
  override readonly rescansEmptyTables = true;
  override readonly withoutNestedLoops = {
    before: 'SET LOCAL enable_nestloop = off',
    after: 'SET LOCAL enable_nestloop TO DEFAULT',
  };

  /** Every version since 11 can hash an array of bytea, but only version 18 a bytea by itself. */
  override readonly ownHashes = {
    ofKey: (texts: string[]): string => {
      const key = texts.length === 1 ? texts.join() : this.text(`ROW(${texts.join(', ')})`);
      return `encode(int8send(coalesce(hashtextextended(${key} COLLATE "C", 0), 0)), 'hex')`;
    },
    ofRow: (values: string[]): string => `hash_array_extended(ARRAY[record_send(ROW(${values.join(', ')}))], 0)`,
  };

  /** The planner would otherwise expect a group for each row, and sort the whole table on disk. */
  override forFewGroups(query: string): string {
    return `${query} OFFSET 0`;
  }

  /** A subquery is hashed in every version, whereas version 13 searches a list from its start for each row. */
  override isAmongMany(text: string, literals: string[]): string {
    return `${text} IN (SELECT unnest(ARRAY[${literals.join(', ')}]))`;
  }

  protected nativeType(type: ColumnType): string | undefined {
    switch (type.kind) {
      case 'integer':
        return { 8: 'smallint', 16: 'smallint', 32: 'integer', 64: 'bigint' }[type.bits];
      case 'decimal':
        if (!type.digits || type.digits.precision > MAX_NUMERIC_PRECISION) return 'numeric';
        return `numeric(${type.digits.precision},${type.digits.scale})`;
      case 'float':
        return type.bits === 32 ? 'real' : 'double precision';
      case 'text':
        return type.length ? `character varying(${type.length})` : 'text';
      case 'time':
      case 'timestamp':
      case 'timestamptz':
        if (type.precision > MAX_FRACTION_DIGITS) return undefined;
        if (type.precision === MAX_FRACTION_DIGITS) return TEMPORAL_TYPES[type.kind];
        return TEMPORAL_TYPES[type.kind].replace(' ', `(${type.precision}) `);
      case 'binary':
        return 'bytea';
      case 'other':
        return undefined;
      default:
        // JSON is stored as json, since jsonb reorders keys and reformats numbers.
        return type.kind;
    }
  }

  columnType(nativeName: string): ColumnType {
    const [modifier = '', first, second] = /\((\d+)(?:,(-?\d+))?\)/.exec(nativeName) ?? [];
    const name = nativeName.replace(modifier, '');
    const size = first === undefined ? null : Number(first);
    if (name === 'character varying' || name === 'character') return { kind: 'text', length: size };
    if (name === 'numeric') {
      // The scale may be negative, or above the precision.
      const scale = Math.max(Number(second), 0);
      const whole = Math.max(Number(size) - Number(second), 0);
      return { kind: 'decimal', digits: size === null ? null : { precision: whole + scale, scale } };
    }
    for (const kind of ['time', 'timestamp', 'timestamptz'] as const) {
      if (name === TEMPORAL_TYPES[kind]) return { kind, precision: size ?? MAX_FRACTION_DIGITS };
    }
    return (Object.hasOwn(PLAIN_TYPES, name) && PLAIN_TYPES[name]) || { kind: 'other' };
  }

  override storedAs(column: Column): Column {
    const isMoneyArray = numericTypeOf(column) === 'numeric[]';
    return super.storedAs(isMoneyArray ? { ...column, native: { ...column.native, name: 'numeric[]' } } : column);
  }

  toText(value: string, column: Column): string {
    // With the session's settings, COPY writes all other types in their canonical text form.
    return column.type.kind === 'boolean' ? this.text(value) : asNumber(value, column);
  }

  override exact(value: string, column: Column): string {
    // The cast to the column's own type gives a staged number the scale of the stored one.
    return super.exact(numericTypeOf(column) ? asNumber(this.cast(value, column), column) : value, column);
  }

  override asKey(value: string, column: Column): string {
    // A citext key keeps its own equality, which ignores case as a unique index on it does.
    if (/(^|\.)citext$/.test(column.native.name)) return value;
    return numericTypeOf(column) ? this.exact(value, column) : super.asKey(value, column);
  }

  override hashedText(value: string, column: Column): string {
    return numericTypeOf(column) ? this.text(this.cast(value, column)) : super.hashedText(value, column);
  }

  override canRange(column: Column): boolean {
    return numericTypeOf(column) === undefined;
  }

  protected exactText(value: string): string {
    return `${this.text(value)} COLLATE "C"`;
  }

  limitsOf({ type }: Column): ValueLimits {
    return ['text', 'json', 'other'].includes(type.kind) ? { noNul: true } : {};
  }

  jsonObject(fields: [name: string, text: string][]): string {
    const names = fields.map(([name]) => this.literal(name));
    return this.text(`json_object(ARRAY[${names.join(', ')}], ARRAY[${fields.map(([, text]) => text).join(', ')}])`);
  }

  hexToInteger(digits: string): string {
    return `CAST(CAST('x' || lpad(${digits}, 16, '0') AS bit(64)) AS bigint)`;
  }

  rewrites({ native }: Column): 'pads' | 'reformats' | undefined {
    if (native.name === 'jsonb') return 'reformats';
    return /^(bpchar|character(\(\d+\))?)$/.test(native.name) ? 'pads' : undefined;
  }

  /** Uses `hashtextextended`, which is several times as fast as MD5. */
  override rowChecksum(texts: string[]): string {
    return `hashtextextended(${this.exactText(`ROW(${texts.join(', ')})`)}, 0)`;
  }

  override sha256(text: string): string {
    return `encode(sha256(convert_to(${text}, 'UTF8')), 'hex')`;
  }

  override md5(text: string): string {
    return `md5(convert_to(${text}, 'UTF8'))`;
  }

  /**
   * The text as COPY delivers it. Some types go through concat, since a cast drops the padding of a
   * char and adds a netmask to an inet.
   */
  override deliveredText(stored: string, column: Column): string {
    const value = asNumber(stored, column);
    const castDiffers = column.type.kind === 'other' || this.rewrites(column) === 'pads';
    const text = castDiffers ? `CASE WHEN num_nulls(${value}) = 0 THEN concat(${value}) END` : this.text(value);
    return `(${text} COLLATE "C")`;
  }

  override lockBriefly(table: string): string[] {
    return [
      "SET LOCAL lock_timeout = '2s'",
      `LOCK TABLE ${table} IN ACCESS EXCLUSIVE MODE`,
      'SET LOCAL lock_timeout = 0',
    ];
  }

  override nonFiniteValues(type: ColumnType): string[] {
    return super.nonFiniteValues(type.kind === 'decimal' ? { kind: 'float', bits: 64 } : type);
  }

  override begin(): string {
    return 'BEGIN ISOLATION LEVEL READ COMMITTED';
  }

  /**
   * A work table that will become the target is logged from the start, since SET LOGGED would write
   * all its rows again.
   */
  override createWorkTable(table: string, columns: Column[], _key: string[], lasting: boolean): string {
    const rest = `TABLE ${table} (${this.definitions(columns)}) WITH (autovacuum_enabled = false)`;
    // A logged table joins any publication of all tables, and can then be updated only if it has a
    // replica identity.
    return lasting ? `CREATE ${rest};\nALTER TABLE ${table} REPLICA IDENTITY FULL` : `CREATE UNLOGGED ${rest}`;
  }

  override preferIndexes(): string[] {
    return ['SET LOCAL random_page_cost = 0.5'];
  }

  /** With the default of 4 MB, a hash join spills to disk and then passes over the target once for each part. */
  override allowLargeJoins(): string[] {
    return [
      "SELECT set_config('work_mem', '64MB', true) WHERE pg_size_bytes(current_setting('work_mem')) < 64 * 2 ^ 20",
    ];
  }

  override allowLargeIndexes(): string[] {
    return [
      "SELECT set_config('maintenance_work_mem', '256MB', true) WHERE pg_size_bytes(current_setting('maintenance_work_mem')) < 256 * 2 ^ 20",
    ];
  }

  override analyze(table: string, columns?: string[]): string[] {
    return [`ANALYZE ${table}${columns ? ` (${this.identifiers(columns)})` : ''}`];
  }

  override keepWorkTable(table: string): string[] {
    return [`ALTER TABLE ${table} SET LOGGED, RESET (autovacuum_enabled), REPLICA IDENTITY DEFAULT`];
  }

  override atOnce(statements: string[]): string[] {
    return [statements.join(';\n')];
  }

  override withoutSync(statements: string[]): string {
    return ['SET LOCAL synchronous_commit = off', ...statements].join(';\n');
  }

  override alterTable(table: string, alterations: string[]): string[] {
    return alterations.length === 0 ? [] : [`ALTER TABLE ${table} ${alterations.join(', ')}`];
  }

  override dropWorkTable(table: string): string[] {
    return ["SET LOCAL lock_timeout = '1s'", ...super.dropWorkTable(table)];
  }

  override insertInto(table: string, columns: string[]): string {
    return `${super.insertInto(table, columns)} OVERRIDING SYSTEM VALUE`;
  }
}

/** Jobs that share a transaction hold the locks of many tables, so waiting for one more could deadlock a reader. */
class SharedSessionDialect extends PostgresDialect {
  override lockBriefly(table: string): string[] {
    return [`LOCK TABLE ${table} IN ACCESS EXCLUSIVE MODE NOWAIT`];
  }
}

export const postgresDialect: Dialect = new PostgresDialect();
export const sharedSessionDialect: Dialect = new SharedSessionDialect();

/** Quotes a name for a comparison in the catalogue. Without the cast, a long one would be cut to 63 bytes. */
export function textLiteral(value: string): string {
  return postgresDialect.text(postgresDialect.literal(value));
}

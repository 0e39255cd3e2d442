import { type Column, type ColumnType, MillraceError, showValue, type TableIndex, type ValueLimits } from '#model';
import { Dialect, type RowWindow, type SqlSyntax, standardWindow, type Update, UserSql } from '#sql';
import { inputText, parse, toText, trimEnd } from './text-form.js';
import {
  columnTypeOf,
  EXACT_COLLATION,
  indexBytes,
  limitsOf,
  LONG_TEXT,
  MOST_CHARACTERS,
  nativeTypeOf,
  parseType,
} from './types.js';

const SYNTAX: SqlSyntax = {
  opaque: [/'[^']*'?/y, /"[^"]*"?/y, /\[(?:[^\]]|\]\])*\]?/y, /--[^\n\r]*/y],
  nestedComments: true,
  lineComment: /--/,
};

const ROW_VERSION: Column = {
  name: 'rowversion',
  nullable: false,
  type: { kind: 'binary' },
  native: { system: 'sqlserver', name: 'rowversion', builtIn: true },
};

const MOST_KEY_BYTES = 900;
const MOST_KEY_COLUMNS = 32;
/** Two prefixes of this length fit into one index. */
const PREFIX_LENGTH = 200;
export const IDENTITY = 'IDENTITY';
/** Begins the name of a computed column that exists only to be indexed. */
export const KEY_PREFIX_COLUMN = '_millrace_key_';

/**
 * The dialect of SQL Server. Type names are written as in DDL, in lower case. A column with no
 * `collation` has `EXACT_COLLATION`.
 */
class SqlServerDialect extends Dialect {
  readonly system = 'sqlserver';
  readonly rowId = 'note_row';
  readonly textType = LONG_TEXT;
  override readonly hasBooleans = false;
  override readonly anyOrder = '(SELECT NULL)';
  override readonly versionQuery = 'SELECT @@VERSION';
  override readonly now = 'SYSDATETIMEOFFSET()';
  override readonly rowVersion = { column: ROW_VERSION, lowestActive: 'MIN_ACTIVE_ROWVERSION()' };
  override readonly userSql = new UserSql(SYNTAX);

  protected nativeType(type: ColumnType): string | undefined {
    return nativeTypeOf(type);
  }

  columnType(nativeName: string): ColumnType {
    return columnTypeOf(nativeName);
  }

  /**
   * A rowversion is copied as varbinary, since the server would generate new values for a
   * rowversion column.
   */
  override storedAs(column: Column): Column {
    const isRowVersion = column.native.system === this.system && column.native.name === ROW_VERSION.native.name;
    return super.storedAs(isRowVersion ? { ...column, native: { ...column.native, name: 'varbinary(8)' } } : column);
  }

  limitsOf(column: Column): ValueLimits {
    return limitsOf(column);
  }

  rewrites({ native }: Column): 'pads' | 'reformats' | undefined {
    return /^n?char\b/.test(native.name) ? 'pads' : native.name === 'json' ? 'reformats' : undefined;
  }

  toText(value: string, column: Column): string {
    return toText(value, column);
  }

  /** Escapes a backslash before a line break, which T-SQL treats as a line continuation. */
  override literal(text: string | null): string {
    return text === null ? 'NULL' : `N${super.literal(text).replace(/\\(\r?\n)/g, '\\\\$1$1')}`;
  }

  override valueLiteral(text: string, column: Column): string {
    if (column.type.kind !== 'binary') return parse(this.literal(inputText(text, column)), column);
    const isRowVersion = column.native.name === ROW_VERSION.native.name;
    const [, digits] =
      (isRowVersion ? /^0x([\da-f]{1,16})$/i : /^[0\\]x((?:[\da-f]{2})*)$/i).exec(text.replace(/^\\/, '0')) ?? [];
    if (digits === undefined)
      throw new MillraceError('bad_value', `${showValue(text)} is not hex such as 0x00000000000017D4`);
    return `0x${isRowVersion ? digits.padStart(16, '0') : digits}`;
  }

  override boundText(value: string, column: Column): string {
    if (column.type.kind === 'binary') return `CONVERT(varchar(max), CAST(${value} AS varbinary(max)), 1)`;
    return this.text(toText(value, column));
  }

  /**
   * Writes the bound in the column's own type, since a datetime does not equal the datetime2 with
   * the same text.
   */
  override boundLiteral(text: string, column: Column): string {
    const { kind } = column.type;
    if (kind === 'integer' || kind === 'decimal') return super.boundLiteral(text, column);
    // A varchar that is compared with Unicode text is converted, which prevents index use and,
    // under SQL_ collations, changes its order.
    if (/^(var)?char\b/.test(column.native.name)) {
      return `CAST(${this.literal(text)} COLLATE ${column.collation ?? EXACT_COLLATION} AS varchar(8000))`;
    }
    return this.valueLiteral(text, kind === 'date' && text.includes(':') ? this.declaredAs('', 'timestamp') : column);
  }

  /** Appends a period, so that trailing spaces are not ignored. */
  protected exactText(value: string): string {
    return `(${this.text(value)} + N'.') COLLATE ${EXACT_COLLATION}`;
  }

  override exact(value: string, column: Column): string {
    const { kind } = column.type;
    // Comparisons also ignore trailing zero bytes, so a byte is appended.
    if (kind === 'binary') return `(CAST(${value} AS varbinary(max)) + 0x01)`;
    if (kind === 'float') return value;
    return super.exact(kind === 'other' ? toText(value, column) : value, column);
  }

  override comparable(value: string, { type, native }: Column): string {
    if (native.name === 'image') return `CAST(${value} AS varbinary(max))`;
    return /^n?text$/.test(native.name) || type.kind === 'other' || type.kind === 'json' ? this.text(value) : value;
  }

  override asKey(value: string, column: Column): string {
    const { type } = column;
    if (type.kind !== 'text') return type.kind === 'binary' ? this.exact(value, column) : super.asKey(value, column);
    if (column.collation !== undefined) return this.comparable(value, column);
    return type.length !== null && type.length < MOST_CHARACTERS ? `(${value} + N'.')` : `(${this.text(value)} + N'.')`;
  }

  /** Compares keys exactly in a way that, unlike `asKey`, can use an index. */
  override sameKey(a: string, b: string, column: Column): string {
    const { base } = parseType(column.native.name);
    const isExact = base === 'varbinary' || (base.endsWith('varchar') && column.collation === undefined);
    if (!isExact) return super.sameKey(a, b, column);
    const prefix = prefixOf(column)?.native.name;
    // The server answers this from the index of a computed column with the same expression.
    const samePrefix = prefix ? `CAST(${a} AS ${prefix}) = CAST(${b} AS ${prefix}) AND ` : '';
    return `${samePrefix}${a} = ${b} AND DATALENGTH(${a}) = DATALENGTH(${b})`;
  }

  protected override standIn(column: Column): string {
    if (column.type.kind === 'binary') return '0x00';
    return column.type.kind === 'timestamptz' ? this.valueLiteral('2000-01-01', column) : super.standIn(column);
  }

  override inByteOrder(text: string): string {
    return `CAST(${utf8(this.text(text))} AS varbinary(max))`;
  }

  override canRange({ type, native }: Column): boolean {
    return type.kind !== 'other' && !/^(n?text|image)$/.test(native.name);
  }

  override nonFiniteValues(): string[] {
    return [];
  }

  override window({ orderBy, limit, offset }: RowWindow): string {
    if (limit === undefined && offset === undefined) return standardWindow({ orderBy });
    // FETCH refuses 0, so a limit of 0 skips all rows instead.
    const rows = limit === 0 ? { offset: Number.MAX_SAFE_INTEGER } : { limit, offset: offset ?? 0 };
    return standardWindow({ orderBy: orderBy ?? this.anyOrder, ...rows });
  }

  override minusSeconds(value: string, seconds: number, { type }: Column): string {
    const wide = type.kind === 'timestamptz' ? 'datetimeoffset(7)' : 'datetime2(7)';
    return `DATEADD(second, -${seconds}, CAST(${value} AS ${wide}))`;
  }

  override firstCharacters(text: string, count: number): string {
    return `LEFT(${text}, ${count})`;
  }

  override trimEnd(text: string, character: string): string {
    return trimEnd(text, character);
  }

  /**
   * Starts with an empty nvarchar(max), since the result would otherwise be truncated at 8,000
   * bytes.
   */
  override joinTexts(texts: string[]): string {
    return `(${[this.text("N''"), ...texts.map((text) => `${text} + N'|'`)].join(' + ')})`;
  }

  override hash(texts: string[]): string {
    return md5Of(
      this.joinTexts(texts.map((text) => `ISNULL(N'"' + REPLACE(${exactly(text)}, N'"', N'""') + N'"', N'N')`)),
    );
  }

  override md5(text: string): string {
    return md5Of(utf8(this.text(text)));
  }

  /** Returns a decimal, so that a sum of the results does not overflow. */
  hexToInteger(digits: string): string {
    return `CAST(CAST(CONVERT(binary(8), RIGHT(REPLICATE('0', 16) + ${digits}, 16), 2) AS bigint) AS decimal(38,0))`;
  }

  jsonObject(fields: [name: string, text: string][]): string {
    const members = fields.map(
      ([name, text]) =>
        `${this.literal(`${JSON.stringify(name)}:`)} + ISNULL(N'"' + STRING_ESCAPE(${text}, 'json') COLLATE ${EXACT_COLLATION} + N'"', N'null')`,
    );
    return `(${this.text("N'{'")} + ${members.join(" + N',' + ")} + N'}')`;
  }

  override begin(): string {
    return 'BEGIN TRANSACTION';
  }

  override endsTransaction(statement: string): boolean {
    return /^(commit|rollback|begin\s+(distributed\s+)?tran|backup|restore|reconfigure|(create|alter|drop)\s+(database|fulltext))/i.test(
      statement,
    );
  }

  override insertRows(table: string, columns: Column[], query: string): string {
    const insert = super.insertRows(table, columns, query);
    if (!columns.some(({ attributes }) => attributes === IDENTITY)) return insert;
    return `SET IDENTITY_INSERT ${table} ON; ${insert}; SET IDENTITY_INSERT ${table} OFF`;
  }

  override update({ table, alias, set, join, where }: Update): string {
    const changes = set.map(([column, value]) => `${column} = ${value}`).join(', ');
    return `UPDATE ${alias} SET ${changes} FROM ${table} ${alias}${join ? ` JOIN ${join.from} ON ${join.on}` : ''} WHERE ${where}`;
  }

  override delete(table: string, alias: string, where: string): string {
    return `DELETE ${alias} FROM ${table} ${alias} WHERE ${where}`;
  }

  /**
   * Text and binary keys get a plain index, since a unique index would treat `ab` and `ab ` as one
   * key. A column that is too long for an index is indexed by its beginning, in a computed column.
   */
  override createTable(table: string, columns: Column[], index: TableIndex | null): string {
    const key = (index?.columns ?? []).flatMap((name) => columns.filter((column) => column.name === name));
    const parts = key.map((column, at) => {
      const prefix = prefixOf(column);
      return prefix ? { ...prefix, name: `${KEY_PREFIX_COLUMN}${at + 1}`, of: column.name } : column;
    });
    const indexed = leadingThatFit(parts.filter((column) => indexBytes(column) <= MOST_KEY_BYTES));
    const computed = indexed.flatMap((part) =>
      'of' in part ? `, ${this.identifier(part.name)} AS ${this.cast(this.identifier(part.of), part)}` : [],
    );
    const isPrimary =
      index?.kind === 'primary key' &&
      indexed.length === key.length &&
      key.every(({ type }) => type.kind !== 'text' && type.kind !== 'binary');
    const list = this.identifiers(indexed.map(({ name }) => name));
    const clause = indexed.length === 0 ? '' : `, ${isPrimary ? 'PRIMARY KEY' : 'INDEX millrace_key'} (${list})`;
    return `CREATE TABLE ${table} (${this.definitions(columns)}${computed.join('')}${clause})`;
  }

  override indexFilledTable(): string[] {
    return [];
  }

  override createWorkTable(table: string, columns: Column[]): string {
    return `CREATE TABLE ${table} (${this.rowId} bigint IDENTITY PRIMARY KEY, ${this.definitions(columns)})`;
  }

  /** Limits the wait for the table's lock, which a frozen loader could hold forever. */
  override dropWorkTable(table: string): string[] {
    return ['SET LOCK_TIMEOUT 1000', this.dropTable(table), 'SET LOCK_TIMEOUT -1'];
  }

  /** Does nothing, since the server creates statistics when a query first needs them. */
  override analyze(): string[] {
    return [];
  }

  override addColumn(table: string, column: Column): string {
    return `ALTER TABLE ${table} ADD ${this.definitions([column])}`;
  }

  override changeType(table: string, column: Column): string {
    return `ALTER TABLE ${table} ALTER COLUMN ${this.definitions([column])} ${column.nullable ? 'NULL' : 'NOT NULL'}`;
  }

  override definitions(columns: Column[]): string {
    return super.definitions(
      columns.map((column) => ({
        ...column,
        collation: column.type.kind === 'text' ? (column.collation ?? EXACT_COLLATION) : undefined,
      })),
    );
  }
}

const exactly = (text: string): string => `(${text}) COLLATE ${EXACT_COLLATION}`;
const md5Of = (value: string): string => `LOWER(CONVERT(varchar(32), HASHBYTES('MD5', ${value}), 2))`;
/** Converts a text to UTF-8. The collation needs SQL Server 2019 or later. */
const utf8 = (text: string): string => `CAST(${text} COLLATE ${EXACT_COLLATION}_UTF8 AS varchar(max))`;

/** Returns the column as it is cut for an index, if it is too long for one. */
function prefixOf(column: Column): Column | undefined {
  const { base } = parseType(column.native.name);
  if (!['nvarchar', 'varbinary'].includes(base) || indexBytes(column) <= MOST_KEY_BYTES) return undefined;
  return { ...column, native: { ...column.native, name: `${base}(${PREFIX_LENGTH})` } };
}

function leadingThatFit<Part extends Column>(columns: Part[]): Part[] {
  let bytes = 0;
  return columns.filter((column) => (bytes += indexBytes(column)) <= MOST_KEY_BYTES).slice(0, MOST_KEY_COLUMNS);
}

export const sqlServerDialect: Dialect = new SqlServerDialect();

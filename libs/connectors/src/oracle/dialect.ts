import { createHash } from 'node:crypto';
import {
  type Column,
  type ColumnType,
  isTemporal,
  MillraceError,
  showValue,
  type TableIndex,
  type TableName,
  type ValueLimits,
} from '#model';
import { Dialect, type RowWindow, type SqlSyntax, standardWindow, type Update, UserSql } from '#sql';
import { blobAsRaw, inputText, parse, toText, unlessNull } from './text-form.js';
import { columnTypeOf, indexBytes, isLarge, isNational, limitsOf, MOST_BYTES, nativeTypeOf } from './types.js';

const SYNTAX: SqlSyntax = {
  // The first pattern matches q'[…]' literals, with any delimiter.
  opaque: [
    /(?<![\w$#])n?q'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(\S).*?\1)'/isy,
    /'[^']*'?/y,
    /"[^"]*"?/y,
    /--[^\n]*/y,
    /\/\*.*?(?:\*\/|$)/sy,
  ],
  nestedComments: false,
  lineComment: /--/,
};

const MOST_LISTED = 1000;
/** The longest index key, with the default block size of 8 KiB. */
const MOST_KEY_BYTES = 6000;
const MOST_KEY_COLUMNS = 32;
/** This many hashes fit into one SQL string of 4,000 bytes. */
const HASHES_AT_ONCE = 100;
const NO_SUCH_TABLE = -942;

/** The dialect of Oracle. Type names are written as in DDL, in upper case. */
export class OracleDialect extends Dialect {
  readonly system = 'oracle';
  readonly rowId = 'ROWID';
  readonly textType = 'CLOB';
  override readonly transactionalDdl = false;
  override readonly hasBooleans = false;
  override readonly emptyTextIsNull = true;
  override readonly oneRow = 'DUAL';
  override readonly anyOrder = 'NULL';
  override readonly versionQuery = 'SELECT banner_full FROM v$version';
  override readonly now = 'SYSTIMESTAMP';
  override readonly userSql = new UserSql(SYNTAX);

  protected nativeType(type: ColumnType): string | undefined {
    return nativeTypeOf(type);
  }

  columnType(nativeName: string): ColumnType {
    return columnTypeOf(nativeName);
  }

  limitsOf(column: Column): ValueLimits {
    return limitsOf(column);
  }

  rewrites({ native }: Column): 'pads' | 'reformats' | undefined {
    return /^N?CHAR\b/.test(native.name) ? 'pads' : native.name === 'JSON' ? 'reformats' : undefined;
  }

  toText(value: string, column: Column): string {
    return toText(value, column);
  }

  protected override foldTypeName(typeName: string): string {
    return typeName.toUpperCase();
  }

  override folded(name: string): string {
    return name.toUpperCase();
  }

  /** A literal holds at most 4,000 bytes, so a longer text is concatenated from CLOB pieces. */
  override literal(text: string | null): string {
    if (text === null || Buffer.byteLength(text) <= MOST_BYTES) return super.literal(text);
    return `(${groups([...text], MOST_BYTES / 4)
      .map((piece) => `TO_CLOB(${super.literal(piece.join(''))})`)
      .join(' || ')})`;
  }

  override valueLiteral(text: string, column: Column): string {
    const { kind } = column.type;
    if (kind === 'binary') return `HEXTORAW(${this.literal(text.replace(/^\\x/, ''))})`;
    const parsed = parse(this.literal(inputText(text, column)), column);
    return kind === 'text' ? parsed : this.cast(parsed, column);
  }

  /** CAST refuses to produce a large object. */
  override cast(value: string, column: Column): string {
    const { name } = column.native;
    return /^(N?CLOB|BLOB)$/.test(name) ? `TO_${name}(${value})` : super.cast(value, column);
  }

  /** Converts by concatenation, which, unlike CAST or TO_CHAR, keeps a CLOB whole. */
  override text(value: string): string {
    return `('' || ${value})`;
  }

  override boundText(value: string, column: Column): string {
    return toText(value, column);
  }

  /**
   * Writes the bound in the column's own type, so that a DATE column is not converted and its index
   * can be used.
   */
  override boundLiteral(text: string, column: Column): string {
    if (column.type.kind !== 'decimal') return this.valueLiteral(text, column);
    if (/^-?\d*\.?\d+(e[+-]?\d+)?$/i.test(text)) return text;
    throw new MillraceError('bad_value', `${showValue(text)} is not a number`);
  }

  /** Text needs no change, since the session compares bytes and a VARCHAR2 is never padded. */
  protected exactText(value: string): string {
    return value;
  }

  /**
   * Converts a large object, which SQL cannot compare, to a short value. The writer refuses keys
   * that are too long for this.
   */
  override comparable(value: string, column: Column): string {
    if (!isLarge(column)) return value;
    return column.type.kind === 'binary' ? blobAsRaw(value) : `TO_CHAR(${toText(value, column)})`;
  }

  override asOperand(value: string, column: Column): string {
    return /^N?CLOB$/.test(column.native.name) ? `TO_CHAR(${value})` : value;
  }

  override asKey(value: string, column: Column): string {
    return column.type.kind === 'other' && !isLarge(column) ? toText(value, column) : this.comparable(value, column);
  }

  override changes(from: string, to: string, column: Column): string {
    if (!isLarge(column)) return this.differs(from, to);
    const [a, b] = [largeObject(from, column), largeObject(to, column)];
    return `(DBMS_LOB.COMPARE(${a}, ${b}) <> 0 OR ${this.asValue(`${from} IS NULL`)} <> ${this.asValue(`${to} IS NULL`)})`;
  }

  /** The value has the column's own type, since `coalesce` does not convert its arguments. */
  protected override standIn(column: Column): string {
    const { type } = column;
    if (isTemporal(type)) return this.valueLiteral('2000-01-01', column);
    if (type.kind === 'decimal' || type.kind === 'float') return '0';
    if (type.kind === 'binary') return "HEXTORAW('00')";
    return type.kind === 'boolean' ? 'FALSE' : `${isNational(column) && !isLarge(column) ? 'N' : ''}' '`;
  }

  override inByteOrder(text: string): string {
    return `TO_CHAR(${text})`;
  }

  override canRange(column: Column): boolean {
    return !isLarge(column) && column.type.kind !== 'other' && !column.native.name.startsWith('LONG');
  }

  override nonFiniteValues({ kind }: ColumnType): string[] {
    return kind === 'float' ? ['NaN', 'INF', '-INF'] : [];
  }

  override window({ offset, ...rest }: RowWindow): string {
    return standardWindow({ ...rest, offset: offset === 0 ? undefined : offset });
  }

  override isAmong(value: string, items: string[]): string {
    return `(${groups(items, MOST_LISTED)
      .map((some) => super.isAmong(value, some))
      .join(' OR ')})`;
  }

  override modulo(value: string, divisor: number): string {
    return `MOD(MOD(${value}, ${divisor}) + ${divisor}, ${divisor})`;
  }

  override minusSeconds(value: string, seconds: number): string {
    return `(${value} - NUMTODSINTERVAL(${seconds}, 'SECOND'))`;
  }

  override trimEnd(text: string, character: string): string {
    return `RTRIM(${text}, '${character}')`;
  }

  override concat(a: string, b: string): string {
    return `(${a} || ${b})`;
  }

  override joinTexts(texts: string[]): string {
    return `(${texts.map((text) => `${text} || '|'`).join(' || ') || "''"})`;
  }

  override shownText(value: string, column: Column): string {
    return `TO_CHAR(${toText(value, column)})`;
  }

  override hashedText(value: string, column: Column): string {
    return isLarge(column) ? largeMd5(value, largeObject(value, column)) : super.hashedText(value, column);
  }

  /** Hashes each text separately, since their concatenation may be too long. */
  override hash(texts: string[]): string {
    const parts =
      texts.length > HASHES_AT_ONCE
        ? groups(texts, HASHES_AT_ONCE).map((some) => this.hash(some))
        : texts.map(shortMd5);
    return shortMd5(this.joinTexts(parts));
  }

  override md5(text: string, column?: Column): string {
    if (column && isLarge(column) && column.type.kind !== 'binary') return largeMd5(text, text);
    const hash = shortMd5(`CONVERT(TO_CHAR(${text}), 'AL32UTF8')`);
    return column ? unlessNull(text, hash) : hash;
  }

  hexToInteger(digits: string): string {
    return `TO_NUMBER(UPPER(${digits}), '${'X'.repeat(16)}')`;
  }

  jsonObject(fields: [name: string, text: string][]): string {
    return `JSON_OBJECT(${fields.map(([name, text]) => `KEY ${this.literal(name)} VALUE ${text}`).join(', ')} RETURNING CLOB)`;
  }

  override begin(): string {
    return 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED';
  }

  /** Only DML and queries are safe: all DDL commits, and a procedure may. */
  override endsTransaction(statement: string): boolean {
    return !/^(insert|update|delete|merge|select|with|lock)\b/i.test(statement);
  }

  /**
   * Uses MERGE, since UPDATE has no FROM before 23ai. The join is in a subquery, so that MERGE
   * matches each row once, by its ROWID.
   */
  override update({ table, alias, set, join, where }: Update): string {
    const changes = (valueOf: (value: string, index: number) => string): string =>
      set.map(([column, value], index) => `${column} = ${valueOf(value, index)}`).join(', ');
    if (!join) return `UPDATE ${table} ${alias} SET ${changes((value) => value)} WHERE ${where}`;
    const isConstant = (value: string): boolean => value === this.defaultValue || value === 'NULL';
    const values = set.flatMap(([, value], index) => (isConstant(value) ? [] : [`, ${value} AS v${index}`])).join('');
    const rows = `SELECT ${alias}.ROWID AS row_id${values} FROM ${table} ${alias}, ${join.from} WHERE ${join.on} AND ${where}`;
    const assignments = changes((value, index) => (isConstant(value) ? value : `changed.v${index}`));
    return `MERGE INTO ${table} ${alias} USING (${rows}) changed ON (${alias}.ROWID = changed.row_id) WHEN MATCHED THEN UPDATE SET ${assignments}`;
  }

  override delete(table: string, alias: string, where: string): string {
    return `DELETE FROM ${table} ${alias} WHERE ${where}`;
  }

  override createSchema(): undefined {
    return undefined;
  }

  override createTable(table: string, columns: Column[], index: TableIndex | null): string {
    const key = (index?.columns ?? []).flatMap((name) => columns.filter((column) => column.name === name));
    let bytes = 0;
    const indexed = key
      .filter((column) => !isLarge(column) && (bytes += indexBytes(column)) <= MOST_KEY_BYTES)
      .slice(0, MOST_KEY_COLUMNS);
    const list = this.identifiers(indexed.map(({ name }) => name));
    const create = (rest: string): string => `CREATE TABLE ${table} (${this.definitions(columns)}${rest})`;
    if (indexed.length === 0) return create('');
    // A timestamp with a zone cannot be in a primary key.
    if (
      index?.kind === 'primary key' &&
      indexed.length === key.length &&
      key.every(({ type }) => type.kind !== 'timestamptz')
    ) {
      return create(`, PRIMARY KEY (${list})`);
    }
    const name = `"MILLRACE_${createHash('sha256').update(create('')).digest('hex').slice(0, 16).toUpperCase()}"`;
    return `BEGIN ${this.immediately(create(''))} ${this.immediately(`CREATE INDEX ${table.replace(/"[^"]*"$/, name)} ON ${table} (${list})`)} END;`;
  }

  override indexFilledTable(): string[] {
    return [];
  }

  /** Catches the error for a missing table, since IF EXISTS needs 23ai. */
  override dropTable(table: string, options = ''): string {
    const unlessMissing = `EXCEPTION WHEN OTHERS THEN IF SQLCODE <> ${NO_SUCH_TABLE} THEN RAISE; END IF;`;
    return `BEGIN ${this.immediately(`DROP TABLE ${table}${options}`)} ${unlessMissing} END;`;
  }

  /**
   * Renames the index too. Its name is derived from the table's definition, so a new table would
   * need the same name.
   */
  override renameTable(table: TableName, name: string): string {
    const rename = this.immediately(`ALTER TABLE ${this.table(table)} RENAME TO ${this.identifier(name)}`);
    const renameIndex = `'ALTER INDEX "' || owner || '"."' || index_name || '" RENAME TO MILLRACE_' || DBMS_RANDOM.STRING('X', 20)`;
    const indexes = `SELECT ${renameIndex} AS ddl FROM all_indexes WHERE table_owner = ${this.literal(table.schema ?? null)} AND table_name = ${this.literal(name)} AND REGEXP_LIKE(index_name, '^MILLRACE_[0-9A-F]{16}$')`;
    return `BEGIN ${rename} FOR i IN (${indexes}) LOOP EXECUTE IMMEDIATE i.ddl; END LOOP; END;`;
  }

  override dropWorkTable(table: string): string[] {
    return [this.dropTable(table, ' PURGE')];
  }

  /**
   * Does nothing, since gathering statistics would commit. The optimizer samples a table that has
   * none.
   */
  override analyze(): string[] {
    return [];
  }

  override addColumn(table: string, column: Column): string {
    return `ALTER TABLE ${table} ADD (${this.definitions([column])})`;
  }

  override changeType(table: string, column: Column): string {
    return `ALTER TABLE ${table} MODIFY (${this.definitions([column])})`;
  }

  private immediately(statement: string): string {
    return `EXECUTE IMMEDIATE ${this.literal(statement)};`;
  }
}

const shortMd5 = (text: string): string => `LOWER(RAWTOHEX(STANDARD_HASH(${text}, 'MD5')))`;
/**
 * Hashes a large object, which STANDARD_HASH cannot. DBMS_CRYPTO hashes a CLOB as UTF-8, and 2
 * means MD5.
 */
const largeMd5 = (value: string, object: string): string =>
  unlessNull(value, `LOWER(RAWTOHEX(DBMS_CRYPTO.HASH(${object}, 2)))`);
const largeObject = (value: string, column: Column): string =>
  column.type.kind === 'binary' ? value : toText(value, column);

function groups<T>(items: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

export const oracleDialect: Dialect = new OracleDialect();

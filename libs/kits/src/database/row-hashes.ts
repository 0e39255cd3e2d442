import {
  addedColumn,
  type Column,
  identityOf,
  itemAt,
  mentionsName,
  type ReadRequest,
  TEXT,
  type ColumnToRead,
} from '#model';
import type { Cursor, Dialect } from '#sql';
import { familyOf, type HashedColumn } from './cursor-position.js';
import type { DescribedRelation, SelectedColumn } from './described-relation.js';

/** Makes the hashes by which a row is recognised when it is read again. */
export class RowHashes {
  /** The columns from which new row hashes are made, besides the cursor. */
  readonly columns: HashedColumn[];
  /** Whether no two rows can have one row hash. */
  private readonly isUnique: boolean;
  /**
   * The columns that identify a row, besides the cursor, in a source with no primary key. The list is empty if only the
   * cursor does, and undefined if rows need no identity hash.
   */
  readonly identity?: HashedColumn[];
  private readonly available: SelectedColumn[];

  constructor(
    private readonly dialect: Dialect,
    private readonly cursor: Cursor,
    selected: SelectedColumn[],
    source: DescribedRelation,
    private readonly request: ReadRequest,
  ) {
    const { primaryKey } = source;
    const inputsOf = (index: number): Column[] => readBy(itemAt(request.columns, index), source);
    const masked = selected.flatMap(({ column }, index) => (column.mask ? inputsOf(index) : []));
    const unmasked = source.columns.filter((column) => !masked.includes(column));
    const asRead = (column: Column): SelectedColumn => ({
      expression: dialect.identifier(column.name),
      column: { ...column, name: `_millrace_source.${column.name}`, role: 'data' },
    });
    // A value that is blanked out must not be guessable from a row hash. If a row hash covers an hmac column, the
    // extractor applies the secret to it too.
    const visible = selected.filter(({ column }) => column.mask === undefined || column.mask === 'hmac');
    this.available = [...visible, ...unmasked.map(asRead)];
    const holding = (name: string): SelectedColumn[] =>
      this.available.filter(({ expression }) => expression === dialect.identifier(name)).slice(0, 1);
    // An expression may be edited, or give another value at each read, so the columns that it reads stand in for it.
    const values = visible.flatMap((one) => {
      const index = selected.indexOf(one);
      const inputs = inputsOf(index);
      const computed = itemAt(request.columns, index).expression !== undefined;
      const replaced = computed && inputs.every((column) => unmasked.includes(column));
      return replaced ? inputs.flatMap(({ name }) => holding(name)) : [one];
    });
    const { volatile = [] } = source;
    const steady = values.filter(({ expression }) => !volatile.some((name) => expression === dialect.identifier(name)));
    const key = primaryKey.flatMap(holding);
    // A load that merges must see every change of a row. A load that only inserts must not get a changed row twice, so
    // it hashes only the key.
    const byKey = !request.idempotent && key.length > 0 && key.length >= primaryKey.length;
    this.isUnique = byKey && dialect.holdWriters === undefined;
    const names = identityOf(request.key, source.columns);
    const identity = names.flatMap(holding);
    const saysLess = identity.length === names.length && identity.length < new Set(steady).size;
    // Counting the rows of a cursor value needs all of them. A file that replaces another has other rows.
    const readsAllTies = !request.rowsMayReturn && !source.relation.rangeUse.reachesOutside;
    const isUseful = !byKey && !request.idempotent && saysLess && (names.length > 0 || readsAllTies);
    this.identity = isUseful ? identity.map((one) => this.hashedColumn(one)) : undefined;
    this.columns = [...new Set(byKey ? key : steady)]
      .map((one) => this.hashedColumn(one))
      .toSorted((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Whether row hashes made from these columns can still be made. */
  canMake(columns: HashedColumn[]): boolean {
    const available = this.available.map((one) => this.hashedColumn(one));
    return columns.every(({ name, family, secretId, bySha256 }) => {
      const now = available.find((column) => column.name === name);
      if (!now || now.secretId !== secretId || now.bySha256 !== bySha256) return false;
      return family === now.family || family === null || now.family === null;
    });
  }

  select(role: 'repeat' | 'record' | 'identity' | 'tie', columns: HashedColumn[], condition: string): SelectedColumn {
    const keyed = this.partsOf(columns).some(({ column }) => column.mask);
    return {
      expression: this.hashWhere(columns, condition),
      column: { ...addedColumn(`_millrace_${role}`, TEXT), role, ...(keyed && { mask: 'hmac' }) },
    };
  }

  /** Whether `companionColumns` numbers identical rows, which must then be in one partition. */
  get numbersRows(): boolean {
    return this.numbersCopies && !this.isUnique;
  }

  /**
   * Returns the columns that accompany the row hashes of the rows that meet `condition`. An `identity` tells an edited
   * row from a new one. A `copy` numbers the rows that share a row hash, since a join may repeat each of them.
   */
  companionColumns(condition: string): SelectedColumn[] {
    const { dialect } = this;
    const identity = this.identity ? [this.selectIdentity(this.identity, condition)] : [];
    if (!this.numbersCopies) return identity;
    const column = addedColumn('_millrace_copy', { kind: 'integer', bits: 64 });
    const number = this.isUnique ? '1' : dialect.rowNumber(this.hashWhere(this.columns, condition));
    return [
      ...identity,
      { expression: dialect.cast(number, dialect.storedAs(column)), column: { ...column, role: 'copy' } },
    ];
  }

  /** Returns the texts from which a row hash is computed. */
  textsOf(columns: HashedColumn[]): string[] {
    const { dialect, cursor } = this;
    return [{ expression: cursor.sql, column: cursor.column }, ...this.partsOf(columns)].map(
      ({ expression, column }) => {
        const text = dialect.hashedText(expression, column);
        // Values are normalized so that the row hash survives a wider type, as with 2.50 and 2.500, or a date that has
        // become a timestamp.
        if (column.type.kind === 'date')
          return `CASE WHEN ${expression} IS NOT NULL THEN ${dialect.concat(text, "' 00:00:00'")} END`;
        return column.type.kind === 'decimal' ? dialect.trimFraction(text) : text;
      },
    );
  }

  private selectIdentity(columns: HashedColumn[], condition: string): SelectedColumn {
    if (columns.length > 0) return this.select('identity', columns, condition);
    // Rows with no cursor come and go as they get one, so their count tells nothing.
    return this.select('tie', [], `(${condition}) AND NOT (${this.cursor.unordered()})`);
  }

  private get numbersCopies(): boolean {
    return this.request.joins === true && !this.request.idempotent;
  }

  private hashWhere(columns: HashedColumn[], condition: string): string {
    return `CASE WHEN ${condition} THEN ${this.dialect.hash(this.textsOf(columns))} END`;
  }

  private partsOf(columns: HashedColumn[]): SelectedColumn[] {
    return columns.flatMap(({ name }) => this.available.filter(({ column }) => column.name === name));
  }

  private hashedColumn({ column }: SelectedColumn): HashedColumn {
    const family = column.type.kind === 'float' ? column.native.name : familyOf(column.type);
    return {
      name: column.name,
      family,
      ...(column.mask && { secretId: this.request.secretId }),
      ...(this.dialect.lacksMd5 && { bySha256: true }),
    };
  }
}

/** The source's columns that a value may depend on. A name that only looks like a column's does no harm. */
function readBy({ sourceColumn, expression }: ColumnToRead, { columns, table }: DescribedRelation): Column[] {
  if (expression === undefined) return columns.filter(({ name }) => name === sourceColumn);
  const wholeRow = mentionsName(expression, table?.name ?? 'source', '["`]?\\.[^*]');
  return wholeRow ? columns : columns.filter(({ name }) => mentionsName(expression, name));
}

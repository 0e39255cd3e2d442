import type { UserSql } from './user-sql.js';

/** A condition on a cursor, which may have to be applied to several expressions. */
export interface CursorFilter {
  cursor: string;
  on(expression: string, isRowVersion?: boolean): string;
}

export interface RelationOptions {
  filter?: string;
  /** As the user's SQL spells it. */
  alias?: string;
  /** A `Dialect.window`, applied after the filter. */
  slice?: string;
}

/** The rows that a mapping reads: a table or a query, and its filter. */
export class Relation {
  constructor(
    private readonly userSql: UserSql,
    /** `table` is already quoted. */
    private readonly origin: { table: string } | { query: string },
    private readonly options: RelationOptions = {},
  ) {}

  /** Whether the query groups the rows of a range, and so gives other rows when it is asked for a wider one. */
  get groupsItsRange(): boolean {
    const { origin, userSql } = this;
    return 'query' in origin && userSql.hasPlaceholder(origin.query) && /\bgroup\s+by\b/i.test(origin.query);
  }

  get hasRowVersionPlaceholder(): boolean {
    return 'query' in this.origin && /\$incremental_ss_binary/i.test(this.userSql.codeOnly(this.origin.query));
  }

  /** `FROM … WHERE …`, to which more conditions can be added with AND. */
  from(range?: CursorFilter): string {
    const { origin, userSql } = this;
    const { filter, slice, alias } = this.options;
    const source =
      'table' in origin
        ? [origin.table, alias ?? []].flat().join(' ')
        : `${userSql.enclose(userSql.replacePlaceholders(origin.query, (expression, isRowVersion) => range?.on(expression, isRowVersion) ?? '1=1'))} ${alias ?? 'source'}`;
    const filtered = `FROM ${source} WHERE ${filter === undefined ? '1 = 1' : userSql.enclose(filter)}`;
    const rows = slice ? `FROM (SELECT * ${filtered} ${slice}) source WHERE 1 = 1` : filtered;
    const inPlace = 'query' in origin && userSql.hasPlaceholder(origin.query);
    return range && !inPlace ? `${rows} AND (${range.on(range.cursor)})` : rows;
  }
}

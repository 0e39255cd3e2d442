import { type RangeUse, rangeUseOf } from './range-use.js';
import type { UserSql } from './user-sql.js';

/** A condition on a cursor, which may have to be applied to several expressions. */
export interface CursorFilter {
  cursor: string;
  on(expression: string, isRowVersion?: boolean): string;
}

export interface RelationOptions {
  filter?: string;
  /** The alias, exactly as the user's SQL writes it. */
  alias?: string;
  /** A `Dialect.window`, applied after the filter. */
  slice?: string;
}

/** The rows that a mapping reads: a table or a query, and its filter. */
export class Relation {
  private knownRangeUse?: RangeUse;

  constructor(
    private readonly userSql: UserSql,
    /** `table` is already quoted. */
    private readonly origin: { table: string } | { query: string },
    private readonly options: RelationOptions = {},
  ) {}

  get rangeUse(): RangeUse {
    const { origin, userSql } = this;
    return (this.knownRangeUse ??= rangeUseOf(userSql, 'query' in origin ? origin.query : ''));
  }

  get hasRowVersionPlaceholder(): boolean {
    return 'query' in this.origin && /\$incremental_ss_binary/i.test(this.userSql.codeOnly(this.origin.query));
  }

  /** Returns `FROM … WHERE …`, to which more conditions can be added with AND. */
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

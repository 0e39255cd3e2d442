import {
  type Column,
  type ColumnReference,
  conditionsOf,
  type Expression,
  itemAt,
  onlyTests,
  type Query,
  type QueryEntry,
  referencesIn,
  type Rows,
  unusedName,
} from '#model';
import type { Dialect } from '../dialect.js';
import { isCompared } from './compared-columns.js';

/** A query's entries, joined in their order. */
export class JoinedRows {
  private from: string;
  private tests: string[] = [];
  private readonly aliases: string[];
  /** The new SQL for the entries' columns, after `enclose` has moved those entries into a subquery. */
  private readonly moved = new Map<string, string>();

  constructor(
    private readonly dialect: Dialect,
    private readonly query: Query,
    private readonly tableOf: (rows: Rows) => string,
  ) {
    const first = itemAt(query.entries, 0);
    this.from = this.item(first);
    this.aliases = [first.alias];
    for (const entry of query.entries.slice(1)) this.join(entry);
  }

  /** Returns `FROM … WHERE …` for the joined rows that meet the conditions. */
  where(conditions: string[] = []): string {
    return `FROM ${this.from} WHERE ${[...this.tests, ...conditions].join(' AND ') || '1 = 1'}`;
  }

  sql(expression: Expression, isGroup = false): string {
    const texts = expression.map((part) => (typeof part === 'string' ? part : this.reference(part)));
    const parts = expression.map((part, at) => {
      const [text, column] = [itemAt(texts, at), typeof part === 'string' ? undefined : this.landedColumn(part)];
      const isOperand = column && (isGroup || isCompared(texts[at - 1] ?? '', texts[at + 1] ?? ''));
      return isOperand ? this.dialect.asOperand(text, column) : text;
    });
    return parts.join('');
  }

  /** The type of a column in a work table is Millrace's choice, so the user cannot be asked to allow for it. */
  private landedColumn({ alias, column, nested, bare }: ColumnReference): Column | undefined {
    const rows = this.query.entries.find((entry) => entry.alias === alias)?.rows;
    return rows?.kind === 'landed' && !(nested && bare) ? rows.input.columns[rows.names.indexOf(column)] : undefined;
  }

  private reference(reference: ColumnReference): string {
    const { dialect } = this;
    const { column, written = '', bare } = reference;
    if (!bare) return this.qualified(reference);
    return dialect.folded(written.toLowerCase()) === column ? written : dialect.identifier(column);
  }

  private qualified(reference: ColumnReference): string {
    const { dialect } = this;
    return (
      this.moved.get(keyOf(reference)) ??
      `${dialect.identifier(reference.alias)}.${dialect.identifier(reference.column)}`
    );
  }

  private item({ rows, alias }: QueryEntry): string {
    return `${this.tableOf(rows)} ${this.dialect.identifier(alias)}`;
  }

  private join(entry: QueryEntry): void {
    const { join, alias } = entry;
    const on = (): string => this.sql(entry.on?.expression ?? ['1 = 1']);
    if (onlyTests(entry)) {
      this.tests.push(`${join === 'exists' ? '' : 'NOT '}EXISTS (SELECT 1 FROM ${this.item(entry)} WHERE ${on()})`);
      return;
    }
    // An earlier EXISTS test must not remove the rows that this outer join adds.
    if ((join === 'right' || join === 'full') && this.tests.length > 0) this.enclose();
    const [before, emulated] = [this.where([on()]), join === 'full' && !this.dialect.hasFullJoin];
    this.from += ` ${emulated ? 'LEFT' : join.toUpperCase()} JOIN ${this.item(entry)} ON ${on()}`;
    this.aliases.push(alias);
    if (emulated) this.enclose({ alias, from: `FROM ${this.item(entry)} WHERE NOT EXISTS (SELECT 1 ${before})` });
  }

  /** Makes a subquery of all that is joined so far, and of any `further` rows, which have only one entry's columns. */
  private enclose(further?: { alias: string; from: string }): void {
    const { dialect } = this;
    const references = conditionsOf(this.query).flatMap(({ expression }) => referencesIn(expression));
    const joined = references.filter(({ alias }) => this.aliases.includes(alias));
    // Columns that the user wrote without an alias go first, so that they keep their names.
    const bareFirst = joined.toSorted((a, b) => Number(b.bare ?? false) - Number(a.bare ?? false));
    const used = [...new Map(bareFirst.map((reference) => [keyOf(reference), reference])).values()];
    const names: string[] = [];
    for (const { column } of used) names.push(unusedName(column, names));
    const select = (has: (reference: ColumnReference) => boolean): string => {
      const values = used.map(
        (one, index) => `${has(one) ? this.qualified(one) : 'NULL'} AS ${dialect.identifier(itemAt(names, index))}`,
      );
      return `SELECT ${values.join(', ') || '1 AS one'}`;
    };
    const rest = further ? ` UNION ALL ${select(({ alias }) => alias === further.alias)} ${further.from}` : '';
    this.from = `(${select(() => true)} ${this.where()}${rest}) millrace_joined`;
    this.tests = [];
    for (const [index, reference] of used.entries()) {
      this.moved.set(keyOf(reference), `millrace_joined.${dialect.identifier(itemAt(names, index))}`);
    }
  }
}

function keyOf({ alias, column }: ColumnReference): string {
  return JSON.stringify([alias, column]);
}

import {
  type ColumnReference,
  type ColumnSettings,
  type ComputedField,
  type Expression,
  findByName,
  MillraceError,
  type SqlName,
  type SqlReader,
  suggestion,
} from '#model';

/**
 * Limits the size of an expression. Computed fields that each use the previous one twice double it with every field.
 */
const MOST_PARTS = 100_000;

export interface ScopeEntry {
  alias: string;
  /** Null for a table that is not there yet. */
  columns: { name: string }[] | null;
  /** Why the entry cannot be named here. */
  hidden?: string;
}

export interface ScopeNames {
  entries: ScopeEntry[];
  computed: ComputedField[];
  /** The listed columns. A name refers to one of them only if it matches nothing else. */
  listed?: ColumnSettings[];
  /** Another alias for all the entries together. */
  together?: string;
}

/** Finds the columns that a user's SQL names, and substitutes the computed fields. */
export class Scope {
  private parts = 0;

  constructor(
    private readonly reader: SqlReader,
    private readonly names: ScopeNames,
  ) {}

  with(names: Partial<ScopeNames>, reader = this.reader): Scope {
    return new Scope(reader, { ...this.names, ...names });
  }

  /** Parses a user's SQL. `within` lists the computed fields that are being substituted, to detect cycles. */
  parse(text: string, within: string[] = []): Expression {
    const sql = this.reader.enclose(text);
    const expression: Expression = [];
    let at = 0;
    for (const found of this.reader.namesIn(sql)) {
      const meaning = this.resolve(found, sql.slice(found.start, found.end), within);
      if (!meaning) continue;
      if (++this.parts > MOST_PARTS) refuse('it grows too large with its computed fields in place; use a step');
      expression.push(sql.slice(at, found.start), ...meaning);
      at = found.end;
    }
    return [...expression, sql.slice(at)];
  }

  /** Resolves a plain name, which is a column with or without its alias, or a computed field. */
  named(name: string, within: string[] = []): Expression {
    const whole = this.unqualified(name, false, within);
    const [alias = '', ...rest] = name.split('.');
    if (whole) {
      if (this.visible.length > 1) this.refuseTwoMeanings(alias, rest.join('.'));
      return whole;
    }
    if (rest.length > 0) return [this.columnOf(this.entryNamed(alias) ?? this.refuseAlias(alias), rest.join('.'))];
    const known = [...this.visible.flatMap(({ columns }) => columns ?? []), ...this.names.computed];
    return refuse(
      `there is no column "${name}"${suggestion(
        name,
        known.map((column) => column.name),
      )}`,
    );
  }

  /** Resolves a name found in SQL. Returns undefined if it is no column or field, which leaves it to the database. */
  resolve({ qualifier, name, nested }: SqlName, written: string, within: string[] = []): Expression | undefined {
    if (qualifier === undefined) return this.unqualified(name, nested, within, written);
    const entry = this.entryNamed(qualifier);
    if (entry) return [{ ...this.columnOf(entry, name), written, nested }];
    if (qualifier.toLowerCase() === this.names.together) return this.named(name, within);
    // The qualifier may be a column that holds a structure, and the name one of its fields.
    const dot = written.indexOf('.');
    const structure = this.unqualified(qualifier, nested, within, written.slice(0, dot));
    if (structure) return [...structure, written.slice(dot)];
    return nested ? undefined : this.refuseAlias(qualifier);
  }

  private get visible(): ScopeEntry[] {
    return this.names.entries.filter(({ hidden }) => hidden === undefined);
  }

  /** Refuses a name with a dot that is also an alias with a column, such as `customer.id` from flattened JSON. */
  private refuseTwoMeanings(alias: string, column: string): void {
    const entry = this.visible.find((one) => one.alias.toLowerCase() === alias.toLowerCase());
    if (!entry || !findByName(column, entry.columns ?? [])) return;
    const [qualified, whole] = [
      `${alias}.${this.reader.identifier(column)}`,
      this.reader.identifier(`${alias}.${column}`),
    ];
    refuse(
      `"${alias}.${column}" is both the name of a column and the column "${column}" of ${entry.alias}; ` +
        `write the expression ${whole} or ${qualified}, or change the alias`,
    );
  }

  private unqualified(name: string, nested: boolean, within: string[], written?: string): Expression | undefined {
    const holders = this.visible.flatMap(({ alias, columns }) => {
      const column = findByName(name, columns ?? []);
      return column ? { alias, column: column.name } : [];
    });
    const [first, second] = holders;
    const computed = findByName(name, this.names.computed);
    // A field may have the name of the column that it is made from.
    if (computed && !(first && within.at(-1) === computed.name)) return this.expand(computed, within);
    if (first && second && !nested)
      refuse(
        `"${name}" is a column of both ${first.alias} and ${second.alias}; name one, as in ${first.alias}.${name}`,
      );
    if (first) return [{ ...first, ...(written !== undefined && { written, bare: true, nested }) }];
    const listed = findByName(name, this.names.listed ?? []);
    if (!listed || within.includes(listed.name)) return undefined;
    if (listed.aggregate ?? listed.mask ?? listed.at === 'target') {
      refuse(`column "${listed.name}" is aggregated, masked or computed at the target, so it cannot be used here`);
    }
    return this.expand(listed, within);
  }

  private expand({ name, sourceColumn = name, expression }: ColumnSettings, within: string[]): Expression {
    if (within.includes(name))
      refuse(`it makes a cycle: ${[...within.slice(within.indexOf(name)), name].join(' uses ')}`);
    return expression === undefined
      ? this.named(sourceColumn, [...within, name])
      : this.parse(expression, [...within, name]);
  }

  private entryNamed(alias: string): ScopeEntry | undefined {
    const entry = this.names.entries.find((one) => one.alias.toLowerCase() === alias.toLowerCase());
    if (entry?.hidden) refuse(`"${entry.alias}" ${entry.hidden}`);
    return entry;
  }

  private columnOf({ alias, columns }: ScopeEntry, name: string): ColumnReference {
    const found = columns ? findByName(name, columns) : { name };
    const names = (columns ?? []).map((column) => column.name);
    return { alias, column: found?.name ?? refuse(`${alias} has no column "${name}"${suggestion(name, names)}`) };
  }

  private refuseAlias(alias: string): never {
    if (/^(source|target)$/i.test(alias)) refuse(`"${alias}." can be used only in a column with at: target`);
    return refuse(`there is no alias "${alias}"; there are: ${this.visible.map((entry) => entry.alias).join(', ')}`);
  }
}

export function refuse(message: string): never {
  throw new MillraceError('invalid_config', message);
}

/** Prefixes any error of the action with the path of a setting. */
export function inField<T>(field: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw MillraceError.from(error).at(field);
  }
}

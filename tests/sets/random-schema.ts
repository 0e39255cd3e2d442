import { itemAt } from '#model';
import type { Dice } from '../support/dice.js';

export type Row = Record<string, number | null>;

interface Reference {
  columns: string[];
  parent: Table;
  isNullable: boolean;
  clauses: string;
}

export interface Table {
  name: string;
  key: string[];
  references: Reference[];
  rows: Row[];
}

export interface Liberties {
  /** Whether a cycle may be closed by a NOT NULL column, whose foreign key is then deferrable. */
  defers: boolean;
  /** Whether rows are deleted. */
  removes: boolean;
  /** Whether a new row may take the unique value of a deleted one, as it does when a key changes. */
  reuses: boolean;
}

const ACTIONS = [
  '',
  'ON DELETE CASCADE',
  'ON DELETE CASCADE ON UPDATE CASCADE',
  'ON DELETE RESTRICT ON UPDATE CASCADE',
];

/** Tables with composite keys, self-references and cycles, whose rows always satisfy every foreign key. */
export class RandomSchema {
  readonly tables: Table[];
  private counter = 0;
  private round = 0;

  constructor(
    private readonly dice: Dice,
    private readonly liberties: Liberties,
  ) {
    this.tables = Array.from({ length: 3 + dice.below(2) }, (_, index) => ({
      name: `t${index}`,
      key: dice.oneIn(3) ? ['id', 'part'] : ['id'],
      references: [],
      rows: [],
    }));
    for (const [index, table] of this.tables.entries()) {
      if (index > 0) this.refer(table, itemAt(this.tables, dice.below(index)));
      if (!dice.oneIn(3)) this.refer(table, dice.pick(this.tables));
    }
  }

  columnsOf({ key, references }: Table): string[] {
    return [...new Set([...key, 'code', 'val', 'round', ...references.flatMap(({ columns }) => columns)])];
  }

  /** With `constrained`, also the unique index and the foreign keys. */
  definition(constrained: boolean): string {
    const creates = this.tables.map((table) => {
      const nullable = table.references.flatMap(({ columns, isNullable }) => (isNullable ? columns : []));
      const columns = this.columnsOf(table).map((name) => `${name} int${nullable.includes(name) ? '' : ' NOT NULL'}`);
      return `CREATE TABLE ${table.name} (${columns.join()}, PRIMARY KEY (${table.key.join()})${constrained ? ', UNIQUE (code)' : ''})`;
    });
    const keys = this.tables.flatMap(({ name, references }) =>
      references.map(
        ({ columns, parent, clauses }) =>
          `ALTER TABLE ${name} ADD FOREIGN KEY (${columns.join()}) REFERENCES ${parent.name} (${parent.key.join()}) ${clauses}`,
      ),
    );
    return [...creates, ...(constrained ? keys : [])].join(';\n');
  }

  /** Changes every table, and gives the statements that do the same to the source. */
  change(): string {
    this.round++;
    const before = new Map(this.tables.flatMap(({ rows }) => rows.map((row) => [row, { ...row }] as const)));
    const deletes = this.tables.flatMap((table) => this.changeRows(table));
    // In this order, a key that holds a parent's key is settled before any row that it is mended from.
    for (const inKey of [true, false]) {
      for (const table of this.tables) {
        for (const one of table.references.filter(({ columns }) => columns.includes('id') === inKey))
          this.mend(table, one);
      }
    }
    const writes = this.tables.flatMap((table) =>
      table.rows.flatMap((row) => {
        const old = before.get(row);
        if (JSON.stringify(old) === JSON.stringify(row)) return [];
        row.round = this.round;
        const columns = this.columnsOf(table);
        return old
          ? `UPDATE ${table.name} SET ${columns.map((name) => `${name} = ${row[name]}`).join()} WHERE ${keyIs(table, old)}`
          : `INSERT INTO ${table.name} (${columns.join()}) VALUES (${columns.map((name) => String(row[name])).join()})`;
      }),
    );
    return [...deletes, ...writes].join(';\n');
  }

  private refer(table: Table, parent: Table): void {
    const { dice } = this;
    const closesCycle = parent.name >= table.name;
    const isInKey =
      this.liberties.reuses && !closesCycle && table.references.length === 0 && table.key.length > parent.key.length;
    const defers = this.liberties.defers && dice.oneIn(2);
    const isNullable = !isInKey && ((closesCycle && !defers) || dice.oneIn(2));
    const columns = isInKey ? ['id'] : parent.key.map((name) => `r${table.references.length}_${name}`);
    const action = dice.pick([...ACTIONS, ...(isNullable ? ['ON DELETE SET NULL'] : [])]);
    // RESTRICT cannot be deferred.
    const clauses = defers
      ? `${action.replace('RESTRICT', 'NO ACTION')} DEFERRABLE ${dice.pick(['', 'INITIALLY DEFERRED'])}`
      : action;
    table.references.push({ columns, parent, isNullable, clauses });
  }

  private changeRows(table: Table): string[] {
    const { dice, liberties } = this;
    const gone = table.rows.filter(() => liberties.removes && dice.oneIn(4));
    table.rows = table.rows.filter((row) => !gone.includes(row));
    for (const row of table.rows) {
      if (dice.oneIn(5)) row.val = ++this.counter;
      if (liberties.removes && liberties.reuses && dice.oneIn(5)) row[dice.pick(table.key)] = ++this.counter;
      const other = dice.pick(table.rows);
      if (dice.oneIn(8)) [row.code, other.code] = [other.code ?? null, row.code ?? null];
    }
    const freed = liberties.reuses ? gone.map(({ code }) => code) : [];
    for (let added = 2 + dice.below(4); added > 0; added--) {
      const row = Object.fromEntries(this.columnsOf(table).map((name) => [name, ++this.counter]));
      table.rows.push({ ...row, code: freed.pop() ?? ++this.counter });
    }
    return gone.map((row) => `DELETE FROM ${table.name} WHERE ${keyIs(table, row)}`);
  }

  /** Gives a parent to each row that has lost its own, and another one to a few others. */
  private mend({ rows }: Table, { columns, parent, isNullable }: Reference): void {
    const { dice } = this;
    for (const row of rows) {
      const hasParent = parent.rows.some((one) =>
        columns.every((name, at) => row[name] === one[itemAt(parent.key, at)]),
      );
      if (hasParent && (columns.includes('id') || !dice.oneIn(5))) continue;
      const chosen = isNullable && dice.oneIn(4) ? undefined : dice.pick(parent.rows);
      for (const [at, name] of columns.entries()) row[name] = chosen?.[itemAt(parent.key, at)] ?? null;
    }
  }
}

export function keyIs({ key }: Table, row: Row): string {
  return key.map((name) => `${name} = ${row[name]}`).join(' AND ');
}

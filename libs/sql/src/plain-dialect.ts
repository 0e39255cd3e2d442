import type { Column, ColumnType } from '#model';
import { Dialect, type Update } from './dialect.js';

const JSON_ESCAPES = ['\\', '"', '\n', '\r', '\t'];

/** A base for databases in which DDL commits, and which have little more than `||` to build texts with. */
export abstract class PlainDialect extends Dialect {
  /** A column that `createWorkTable` adds. */
  readonly rowId: string = 'note_row';
  override readonly transactionalDdl: boolean = false;
  override readonly sortsByIndex: boolean = false;
  /** The type of `rowId`, which numbers the rows by itself. */
  protected abstract readonly rowIdType: string;

  override concat(a: string, b: string): string {
    return `(${a} || ${b})`;
  }

  override joinTexts(texts: string[]): string {
    return concatenated(texts.flatMap((text) => [text, "'|'"]));
  }

  override hash(texts: string[]): string {
    return this.md5(this.joinTexts(texts.map((text) => `coalesce(${this.md5(text)}, 'N')`)));
  }

  jsonObject(fields: [name: string, text: string][]): string {
    const members = fields.flatMap(([name, text], index) => {
      const escaped = JSON_ESCAPES.reduce(
        (sql, character) =>
          `replace(${sql}, ${this.literal(character)}, ${this.literal(JSON.stringify(character).slice(1, -1))})`,
        text,
      );
      const before = `${index === 0 ? '' : ', '}${JSON.stringify(name)}: `;
      return [this.literal(before), `coalesce('"' || ${escaped} || '"', 'null')`];
    });
    return concatenated(["'{'", ...members, "'}'"]);
  }

  override modulo(value: string, divisor: number): string {
    return `mod(mod(${value}, ${divisor}) + ${divisor}, ${divisor})`;
  }

  /** Floats are compared as they are, because these databases may drop digits when they convert one to text. */
  override exact(value: string, column: Column): string {
    return column.type.kind === 'float' ? value : super.exact(value, column);
  }

  override nonFiniteValues(_type: ColumnType): string[] {
    return [];
  }

  override indexFilledTable(): string[] {
    return [];
  }

  override createWorkTable(table: string, columns: Column[]): string {
    return `CREATE TABLE ${table} (${this.definitions(columns)}, ${this.rowId} ${this.rowIdType})`;
  }

  override analyze(): string[] {
    return [];
  }

  /**
   * Writes an update with a join as MERGE. `where` is part of the join, because without it a row could match twice,
   * which MERGE refuses.
   */
  protected merge({ table, alias, set, where }: Update, { from, on }: NonNullable<Update['join']>): string {
    const changes = set.map(([column, value]) => `${column} = ${value}`).join(', ');
    return `MERGE INTO ${table} AS ${alias} USING ${from} ON ${on} AND ${where} WHEN MATCHED THEN UPDATE SET ${changes}`;
  }
}

/** Concatenates the texts as a balanced tree, because a chain of thousands may overflow a parser's stack. */
function concatenated(texts: string[]): string {
  if (texts.length <= 16) return `(${texts.join(' || ') || "''"})`;
  const half = Math.ceil(texts.length / 2);
  return `(${concatenated(texts.slice(0, half))} || ${concatenated(texts.slice(half))})`;
}

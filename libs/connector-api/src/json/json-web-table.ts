import { hash } from 'node:crypto';
import {
  type Column,
  type ColumnType,
  findByName,
  holds,
  isTemporal,
  MillraceError,
  NO_VALUES,
  requireByName,
  sameType,
  type SourceDescription,
  type SourceUse,
} from '#model';
import type { Fields } from '#staging';
import { floorOf, TimeCursor } from '#kits/http/time-cursor';
import type { Division, Wanted, WebCursor, WebTable } from '#kits/http/web-table';
import type { TablePlace } from '../declared-table.js';
import type { JsonTable } from '../tables.js';
import { type CursorStyle, CursorSurvey } from './cursor-survey.js';
import { FetchedRecords } from './fetched-records.js';
import { converterTo } from './field-survey.js';
import { type JsonColumn, JsonColumns } from './json-columns.js';

// A type alias, since an interface would not count as JSON.
type Memory = { of: string; columns: JsonColumn[]; cursors: Record<string, CursorStyle> };

/** A table of JSON records, as `WebSource` reads it. Describing it for a run fetches all that the run needs, once. */
export class JsonWebTable implements WebTable {
  description!: SourceDescription;
  /** A wrong key, or one that two lists share, must be noticed by the load. */
  readonly consistent = false;
  private readonly identity: string;
  private readonly memory: Memory;
  private readonly chooser: JsonColumns;
  private readonly survey?: CursorSurvey;
  private fetched!: FetchedRecords;
  private columns: JsonColumn[] = [];
  /** The key of the cursor from which the records were asked for, and the value that the service was given. */
  private asked?: { floor: string; since: string };

  private constructor(
    private readonly place: TablePlace,
    private readonly table: JsonTable,
    private readonly use: Partial<SourceUse>,
    private readonly signal?: AbortSignal,
  ) {
    this.identity = [place.system, place.identity, table.identity ?? place.name].join(' ');
    const of = hash('sha256', `${table.flatten === true} ${this.identity}`).slice(0, 16);
    const memory = use.memory as Memory | undefined;
    this.memory = memory?.of === of ? memory : { of, columns: [], cursors: {} };
    this.chooser = new JsonColumns(this.memory.columns, use);
    const wanted = use.incremental?.column;
    const known = [...this.memory.columns, ...[table.cursor ?? []].flat().map((name) => ({ name, field: name }))];
    const field = wanted === undefined ? undefined : (findByName(wanted, known)?.field ?? wanted);
    if (field !== undefined) this.survey = new CursorSurvey(field, this.memory.cursors[field]);
  }

  static async open(
    place: TablePlace,
    table: JsonTable,
    use: Partial<SourceUse> = {},
    signal?: AbortSignal,
  ): Promise<JsonWebTable> {
    const opened = new JsonWebTable(place, table, use, signal);
    await opened.fetch(opened.narrowing());
    try {
      opened.describe();
      return opened;
    } catch (error) {
      await opened.close();
      throw error;
    }
  }

  get fetchedRows(): number | undefined {
    return this.use.isRun && this.fetched.count;
  }

  cursor({ name, type }: Column): WebCursor {
    const { survey, fetched } = this;
    if (survey?.column !== requireByName('column', name, this.columns).field) {
      throw new MillraceError('invalid_config', `write the cursor as the records do: "${name}"`);
    }
    if (this.use.span && !isTemporal(type)) {
      throw new MillraceError('invalid_config', `a run over a range needs a cursor of times, which "${name}" is not`);
    }
    return new TimeCursor({
      column: name,
      nullable: true,
      scale: survey.scale,
      defaultLookback: '1h',
      // A record that changed after its page was read is older than the highest by up to the length of the pass.
      marginMs: fetched.tookMs,
      clock: () => fetched.clock ?? Date.now(),
      highest: (_floor, skip) => Promise.resolve(survey.highest(skip)),
      risks: ['what is deleted in the source stays in the target'],
    });
  }

  cursorKeyOf(text: string): string | null {
    return this.survey?.keyOf(text) ?? null;
  }

  async divide(wanted: Wanted): Promise<Division> {
    await this.cover(wanted);
    const { name } = this.place;
    const statement = `the records of ${name}${this.asked ? ` since ${this.asked.since}` : ''}`;
    return { parts: [{ label: name, slice: null, statement }] };
  }

  async *rows(wanted: Wanted): AsyncGenerator<Fields[]> {
    await this.cover(wanted);
    const readers = wanted.columns.map((name) => {
      const { field, type } = requireByName('column', name, this.columns);
      return { place: this.fetched.fields.get(field)?.place ?? -1, convert: converterTo(type) };
    });
    for await (const batch of this.fetched.values()) {
      yield batch.map((values) =>
        readers.map(({ place, convert }) => {
          const json = values[place];
          return !json || json === 'null' ? null : convert(json);
        }),
      );
    }
  }

  close(): Promise<void> {
    return this.fetched.remove();
  }

  /** Decides from where the service is asked for records. Without a result, it is asked for all. */
  private narrowing(): JsonWebTable['asked'] {
    const { survey, use } = this;
    if (!survey?.style || survey.column !== this.table.cursor) return undefined;
    if (survey.style.hasNulls && use.incremental?.nulls !== 'ignore' && !use.span) return undefined;
    const floor = use.span ? survey.keyOf(use.span.from ?? '') : floorOf(use.from ?? null);
    const since = floor === null ? undefined : survey.valueBelow(floor);
    return floor === null || since === undefined ? undefined : { floor, since };
  }

  private async fetch(asked: JsonWebTable['asked']): Promise<void> {
    this.asked = asked;
    this.fetched = await FetchedRecords.fetch(this.table, {
      since: asked?.since,
      isSample: !this.use.isRun,
      cursor: this.survey,
      loadedKindOf: (field) => this.chooser.loadedKindOf(field),
      signal: this.signal,
    });
  }

  /** Fetches all records if more are wanted than were asked for, as by an aggregate that is computed anew. */
  private async cover({ range }: Wanted): Promise<void> {
    if (!this.asked || (range?.from ?? '') >= this.asked.floor) return;
    await this.fetched.remove();
    await this.fetch(undefined);
    const all = this.chooser.of(this.fetched, []);
    const outgrown = this.columns.find(({ field, type }) => {
      const found = all.find((column) => column.field === field)?.type ?? type;
      return type.kind !== 'json' && !holds(type, found);
    });
    if (outgrown) {
      const remedy = 'after "millrace state reset", a run finds its type anew';
      throw new MillraceError('source_changed', `older records do not fit column "${outgrown.name}"; ${remedy}`);
    }
  }

  private describe(): void {
    const { place, survey, memory, fetched } = this;
    const { key = [], cursor } = this.table;
    this.columns = this.chooser.of(fetched, [...new Set([key, survey?.column ?? cursor ?? []].flat())]);
    if (this.columns.length === 0) {
      const remedy = 'with a key, an empty table is made';
      throw new MillraceError('empty_source', `${place.name} has no records, so its columns are unknown; ${remedy}`);
    }
    const nameOf = (wanted?: string): string[] =>
      this.columns.flatMap(({ field, name }) => (field === wanted ? name : []));
    const cursors = { ...memory.cursors, ...(survey?.style && { [survey.column]: survey.style }) };
    this.description = {
      identity: this.identity,
      columns: this.columns.map(({ field, name, type }) => ({
        name,
        type,
        nullable: !key.includes(field),
        native: { system: place.system, name: typeNameOf(type), builtIn: false },
      })),
      primaryKey: key.flatMap(nameOf),
      constraints: {},
      bestCursor: nameOf(cursor)[0] ?? null,
      memory: { of: memory.of, columns: this.columns, cursors },
    };
  }
}

function typeNameOf(type: ColumnType): string {
  if (type.kind === 'decimal') return `decimal(${type.digits?.precision},${type.digits?.scale})`;
  if (sameType(type, NO_VALUES)) return 'null';
  return type.kind === 'integer' ? 'bigint' : type.kind === 'float' ? 'double' : type.kind;
}

import {
  type ColumnSettings,
  destinationsOf,
  isWildcard,
  itemAt,
  type Mapping,
  mappingSchema,
  MillraceError,
  onlyTests,
  type Query,
  type ReadPlan,
  type Rows,
  runnable,
  showPath,
  type Source,
  type TargetInspection,
  withFileTarget,
  type WrittenInput,
} from '#model';
import { cutChunks, type Fields, parseRows } from '#staging';
import { OWN_DUCKDB } from '../connection-facts.js';
import type { Connections } from '../connections.js';
import { type Leaves, withLeaves } from '../planning/leaves.js';
import { PlanDraft } from '../planning/plan-draft.js';
import { destinationOf } from '../planning/prepare-destination.js';
import { newRunId } from '../run-spec.js';
import { maskRows, REDACTED } from '../values/mask-rows.js';
import { type MappingPart, namesRevealingMasked, partOf } from './mapping-part.js';

export const PREVIEW_ROWS = 50;
/** How many rows an engine gets of each source that is not in its own database. */
export const SAMPLE_ROWS = 1000;
const MOST_COLUMNS = 1000;
const MOST_BYTES = 2 * 1024 * 1024;
const PIECE_BYTES = 1024;
/** How an error names a column of `selecting`, which means nothing to a user. */
const NUMBERED_COLUMN = /(column )?"millrace_\d+": (expression: )?/;

export interface RowPreview {
  /** A `hidden` column has no values, since a mask hides them further on, or only a load computes them. */
  columns: { name: string; hidden?: 'masked' | 'at target' }[];
  rows: Fields[];
  hasMore: boolean;
  /** Whether the rows were computed from only the first rows of a source. */
  isFromSample: boolean;
}

type Shown = RowPreview['columns'][number] & { sourceColumn: string };

const PLACEHOLDERS = { masked: REDACTED, 'at target': null };

const NO_TARGET: TargetInspection = {
  table: { schema: 'main', name: 'preview' },
  ...{ columns: null, isEmpty: true, constraints: {}, states: [], committed: null },
};

/**
 * Returns the first rows of one part of a mapping, as a first run would make them. It uses only sessions for reading:
 * where a run would load work tables on an engine, the engine's query gets their first rows as constants.
 */
export function previewRows(written: WrittenInput, path: string, connections: Connections): Promise<RowPreview> {
  return withPlan(written, path, connections, async (columns, read) => {
    const { rows, hasMore, isFromSample } = await read();
    const valuesOf = (row: Fields): Fields =>
      columns.map(({ hidden }, index) => (hidden ? PLACEHOLDERS[hidden] : (row[index] ?? null)));
    const named = columns.map(({ name, hidden }) => ({ name, hidden }));
    return { columns: named, rows: rows.map(valuesOf), hasMore, isFromSample };
  });
}

/** Fails if a database refuses the SQL of one part of a mapping. It reads no rows. */
export function checkPart(written: WrittenInput, path: string, connections: Connections): Promise<void> {
  return withPlan(written, path, connections, () => Promise.resolve());
}

async function withPlan<T>(
  written: WrittenInput,
  path: string,
  given: Connections,
  use: (columns: RowPreview['columns'], read: () => Promise<Omit<RowPreview, 'columns'>>) => Promise<T>,
): Promise<T> {
  if (isWildcard(written)) throw new MillraceError('invalid_config', 'a wildcard has no single set of rows');
  const part = partOf(written, path);
  const mapping = mappingOf(written, part, given);
  return given.reaching(OWN_DUCKDB, undefined, async (connections) => {
    const hasTarget = mapping.target.connection !== OWN_DUCKDB;
    const inspection = hasTarget ? { ...(await connections.inspectTarget(mapping)), states: [] } : NO_TARGET;
    const [runId, field] = [newRunId(), written.targets ? `targets[${part.target ?? 0}]` : 'target'];
    const target = destinationOf({ index: 0, runId, field, mapping, options: {}, inspection }, connections, 'check');
    const draft = new PlanDraft(connections, { runId, purpose: 'check', atomic: false, sharesInstant: () => false });
    try {
      return await withLeaves([target], [target], draft, async (leaves) => {
        const shown = part.target === undefined ? columnsOfEntries(part, leaves, written) : undefined;
        const selected = shown ? { ...mapping, columns: selecting(shown), onlyListedColumns: true } : mapping;
        const { transformedRows } = await import('../transform/transformed-rows.js');
        const started = { ...target, mapping: selected, state: target.stored, fingerprint: null };
        const { facts, readIndex } = itemAt(await transformedRows([started], leaves, draft), 0);
        const columns = shown ?? columnsOfTarget(facts.projection.columns, destinationAt(written, part.target));
        return use(columns, () => new PlanReader(draft, selected).result(readIndex));
      });
    } catch (error) {
      const { code, message } = MillraceError.from(error);
      throw new MillraceError(code, message.replace(NUMBERED_COLUMN, ''));
    } finally {
      await draft.release();
    }
  });
}

function destinationAt(written: WrittenInput, index = 0): Mapping {
  const target = written.target ?? (written.targets ? undefined : { connection: OWN_DUCKDB });
  return itemAt(destinationsOf(runnable({ ...written, target, name: 'preview' })), index);
}

/** Builds a mapping that appends the part's rows to the real target, whose SQL and columns can affect them. */
function mappingOf(written: WrittenInput, part: MappingPart, connections: Connections): Mapping {
  const { source, steps, computed = [], templates } = part;
  const { target, columns = [], sharedColumns, filter, onlyListedColumns } = destinationAt(written, part.target);
  // The rest of the mapping may be unfinished, so only this part is held to the rules.
  const standIns = { target: { connection: 'target', table: 'preview' }, columns: [{ name: 'any' }] };
  const [problem] = mappingSchema.safeParse({ source, steps, computed, ...standIns }).error?.issues ?? [];
  if (problem) throw new MillraceError('invalid_config', `${showPath(problem.path as string[])} ${problem.message}`);
  if (part.target !== undefined && (source.from?.length ?? 0) > 1 && columns.length === 0)
    throw new MillraceError('invalid_config', 'no column is mapped to this target yet');

  const [first, another] = source.from ?? [];
  const needsTarget = part.target !== undefined || another !== undefined || first?.step !== undefined;
  const table = target.table ?? (source.table === undefined ? 'preview' : undefined);
  const mapping: Mapping = runnable({
    ...{ name: 'preview', load: 'append' as const, key: [], source, steps, computed, templates },
    target: needsTarget ? { ...target, table, structure: undefined } : { connection: OWN_DUCKDB, table: 'preview' },
    options: { fileAudit: written.options?.fileAudit, auditPrefix: written.options?.auditPrefix },
    ...(part.target !== undefined && { columns: columns.map(beforeTarget), sharedColumns, filter, onlyListedColumns }),
  });
  return connections.withNameCase(connections.isFolder(mapping.source.connection) ? withFileTarget(mapping) : mapping);
}

/** A column that the target computes has no value yet, but may be the aggregate that makes the query group its rows. */
function beforeTarget(column: ColumnSettings): ColumnSettings {
  const { name, at, aggregate, enabled } = column;
  return at === 'target' ? { name, aggregate, enabled, expression: aggregate ? 'max(0)' : '0' } : column;
}

function columnsOfTarget(made: { name: string }[], { columns = [] }: Mapping): RowPreview['columns'] {
  const atTarget = columns.flatMap(({ name, at }) => (at === 'target' ? name : []));
  return made.map(({ name }) => ({ name, hidden: atTarget.includes(name) ? 'at target' : undefined }));
}

function columnsOfEntries(part: MappingPart, leaves: Leaves, written: WrittenInput): Shown[] {
  const ofSources = [...leaves.values()].flatMap(
    ({ description }) => description?.columns.map(({ name }) => name) ?? [],
  );
  const revealing = namesRevealingMasked(written, ofSources);
  const { source, steps = [], field } = part;
  const described = [...leaves.values()].filter((leaf) => !leaf.field.startsWith('steps'));
  const entries = (source.from ?? [undefined]).filter((entry) => !entry || !onlyTests(entry));
  const columns = entries.flatMap((entry) => {
    const ofStep = steps.find(({ name }) => name === entry?.step)?.columns.filter(({ enabled }) => enabled !== false);
    const leaf = described.find(({ alias }) => !entry || alias === entry.alias);
    return (ofStep ?? leaf?.description?.columns ?? []).map(({ name }) => {
      const sourceColumn = entry ? `${entry.alias}.${name}` : name;
      return { own: name, name: entries.length > 1 ? sourceColumn : name, sourceColumn };
    });
  });
  return [...(field === undefined ? [] : [{ own: field, name: field, sourceColumn: field }]), ...columns]
    .slice(0, MOST_COLUMNS)
    .map(({ own, ...column }) => ({ ...column, hidden: revealing.has(own) ? 'masked' : undefined }));
}

/** The columns are numbered, since a name with its alias could be too long for the database. */
function selecting(shown: Shown[]): ColumnSettings[] {
  return shown.map(({ sourceColumn, hidden }, index) => ({
    name: `millrace_${index}`,
    ...(hidden ? { expression: '0' } : { sourceColumn }),
  }));
}

/** Reads the first rows of a plan's reads. */
class PlanReader {
  private readonly reads: ReadPlan[];

  constructor(
    private readonly draft: PlanDraft,
    private readonly mapping: Mapping,
  ) {
    this.reads = draft.finish().plan.reads;
  }

  async result(index: number): Promise<Omit<RowPreview, 'columns'>> {
    const { derived, selection, connection } = itemAt(this.reads, index);
    let isFromSample = false;
    for (const landed of derived && selection.composed ? landedIn(selection.composed) : []) {
      const { rows, hasMore } = await this.first(landed.input.read, SAMPLE_ROWS);
      landed.sample = rows;
      isFromSample ||= hasMore;
    }
    // The temporary database must exist before it can be opened for reading.
    if (connection === OWN_DUCKDB) await this.draft.connections.withTarget(connection, () => Promise.resolve());
    return { ...(await this.first(index, PREVIEW_ROWS)), isFromSample };
  }

  private first(index: number, limit: number): Promise<Pick<RowPreview, 'rows' | 'hasMore'>> {
    const read: ReadPlan = { ...itemAt(this.reads, index), format: 'csv' };
    const take = async (source: Source): Promise<Pick<RowPreview, 'rows' | 'hasMore'>> => {
      const rows: Fields[] = [];
      let size = 0;
      for (const partition of read.partitions) {
        const masked = maskRows(source.read(read, partition), read.columns, this.mapping);
        for await (const { bytes } of cutChunks(masked, 'csv', PIECE_BYTES)) {
          for (const row of parseRows(bytes.toString())) {
            if (rows.length === limit || size > MOST_BYTES) return { rows, hasMore: true };
            rows.push(row);
          }
          size += bytes.length;
        }
      }
      return { rows, hasMore: false };
    };
    return this.draft.fetched.get(index)?.(take) ?? this.draft.connections.withSource(read.connection, take);
  }
}

function landedIn({ entries }: Query): Extract<Rows, { kind: 'landed' }>[] {
  return entries.flatMap(({ rows }) =>
    rows.kind === 'step' ? landedIn(rows.query) : rows.kind === 'landed' ? rows : [],
  );
}

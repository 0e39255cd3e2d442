import {
  addedColumn,
  findByName,
  inTargetCase,
  isSameSource,
  type Mapping,
  MillraceError,
  type PreparedRead,
  showTableName,
  type Source,
  type SourceDescription,
} from '#model';
import type { Destination } from './destination.js';
import { columnsOf } from './projection.js';
import { sourceRecordOf } from './source-record.js';

/** This is long enough for two names of PostgreSQL or MySQL with a dot between them. */
const USUAL_LENGTH = 130;

/**
 * Expands `target.originColumn`: the mapping gets a constant column, and a scope that holds only the rows with its
 * value. `project` adds the column to the key.
 */
export function withOrigin(destination: Destination, source: SourceDescription, session: Source): Destination {
  const { mapping, target, capabilities } = destination;
  const { originColumn: name, scope } = mapping.target;
  if (name === undefined || mapping.origin) return destination;
  const { sql } = capabilities;
  if (!sql || !session.literal || source.table?.schema === undefined) refuseOrigin('needs a database on both sides');
  if (findByName(name, columnsOf(mapping, source.columns, null))) {
    refuseOrigin(`is "${name}", which the source has too; choose another name, or rename the source's under "columns"`);
  }
  const existing = findByName(name, target.columns ?? []);
  if (!existing && !target.isEmpty) {
    refuseOrigin(
      `is "${name}", which ${showTableName(target.table)} lacks, so nothing tells whose rows it holds; ` +
        'add the column, fill it and make it part of the primary key, or run with --recreate-target if the sources have every row',
    );
  }
  const value = originValue(destination, source);
  const ownRows = `${sql.identifier(existing?.name ?? inTargetCase(mapping, name))} = ${sql.literal(value)}`;
  return {
    ...destination,
    mapping: {
      ...mapping,
      origin: { value, ownRows },
      columns: [...(mapping.columns ?? []), { name, expression: session.literal(value) }],
      target: { ...mapping.target, scope: scope === undefined ? ownRows : `${ownRows} AND ${sql.enclose(scope)}` },
    },
  };
}

/**
 * Fixes the origin column's type. A source would type the constant by its length and make it nullable, which a primary
 * key must not be.
 */
export function withOriginType(read: PreparedRead, { origin, target }: Mapping): PreparedRead {
  if (!origin) return read;
  const type = { kind: 'text', length: Math.max(USUAL_LENGTH, origin.value.length) } as const;
  const columns = read.columns.map((column) =>
    column.name === target.originColumn
      ? { ...addedColumn(column.name, type), nullable: false, role: column.role }
      : column,
  );
  return { ...read, columns };
}

export function refuseOrigin(problem: string): never {
  throw new MillraceError('invalid_config', `target.originColumn ${problem}`);
}

/**
 * Chooses a source's origin value. It keeps any that it has had, so that adding tables never rewrites existing rows.
 */
function originValue({ mapping, inspection, sourceAddress }: Destination, source: SourceDescription): string {
  const { schema = '', name = '' } = source.table ?? {};
  const candidates = [schema, `${schema}.${name}`];
  const own = sourceRecordOf(mapping, source, sourceAddress);
  const holders = inspection.states.filter(
    ({ originValue: value }) => value !== undefined && candidates.includes(value),
  );
  const earlier =
    holders.find((state) => state.mapping === mapping.name) ?? holders.find((state) => isSameSource(state.source, own));
  if (earlier?.originValue !== undefined) return earlier.originValue;
  // A table of the same name in another database would get a value that does not tell its rows from these.
  const namesake = holders.find((state) => state.source?.identity.endsWith(` ${schema}.${name}`));
  const free = candidates
    .slice(mapping.originNamesTable ? 1 : 0)
    .find((candidate) => holders.every((state) => state.originValue !== candidate));
  if (free !== undefined && !namesake) return free;
  refuseOrigin(
    `cannot tell ${schema}.${name} from the source of mapping "${(namesake ?? holders[0])?.mapping}"; ` +
      'if that is its former name, use "millrace state rename", and otherwise give each a constant column in its key, and a target.scope',
  );
}

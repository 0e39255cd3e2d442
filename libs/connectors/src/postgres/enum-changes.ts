import { randomBytes } from 'node:crypto';
import { type EnumChange, labelsOf, MillraceError, showTableName } from '#model';
import { inTransaction, type Session } from '#kits/database/session';
import { postgresDialect as dialect } from './dialect.js';
import { commentFor, type CopyRecord, findType } from './enum-catalog.js';

/**
 * Creates or changes an enum in a separate transaction, since a transaction cannot use a label that
 * it has added. It is safe to repeat.
 */
export async function changeEnum(session: Session, change: EnumChange): Promise<void> {
  const { type, add } = change;
  try {
    await inTransaction(session, async () => {
      // The tables of a wildcard may share the type, and be loaded at the same time.
      await session.query(`SELECT pg_advisory_xact_lock(hashtextextended(${dialect.literal(dialect.table(type))}, 0))`);
      for (const statement of await statementsFor(session, change)) await session.execute(statement);
    });
  } catch (thrown) {
    const error = MillraceError.from(thrown);
    // A missing privilege is ignored, since no row may use the label. A row that does is refused
    // like any other value that does not fit.
    if (add && error.code === 'permission_denied') return;
    throw error.at(`enum type ${showTableName(type)}`);
  }
}

async function statementsFor(session: Session, { type, source, add }: EnumChange): Promise<string[]> {
  const found = await findType(session, type);
  const [name, wanted] = [dialect.table(type), labelsOf(source)];
  const comment = `COMMENT ON TYPE ${name} IS ${dialect.literal(commentFor(source))}`;
  if (!found && !add) {
    return [`CREATE TYPE ${name} AS ENUM (${wanted.map((label) => dialect.literal(label)).join(', ')})`, comment];
  }
  if (found?.labels && add) return additions(name, found.labels, wanted, add);
  if (!found?.labels || found.record?.identity !== source.identity) {
    throw new MillraceError('plan_outdated', 'it was made or dropped by another session during the run');
  }
  const renamed = renamedLabels(found.record, source, found.labels);
  const present = found.labels.map((label) => renamed.get(label) ?? label);
  return [...renames(name, renamed), ...additions(name, present, wanted, wanted), comment];
}

/** Maps the old text of each renamed label to its new text. */
function renamedLabels(before: CopyRecord, now: CopyRecord, present: string[]): Map<string, string> {
  const pairs = before.labels.flatMap(({ id, text }): [string, string][] => {
    const renamed = now.labels.find((label) => label.id === id)?.text ?? text;
    return renamed !== text && present.includes(text) ? [[text, renamed]] : [];
  });
  return new Map(pairs);
}

/** Renames labels through temporary names, since two may have been swapped. */
function renames(type: string, renamed: Map<string, string>): string[] {
  const rename = (from: string, to: string): string =>
    `ALTER TYPE ${type} RENAME VALUE ${dialect.literal(from)} TO ${dialect.literal(to)}`;
  const steps = [...renamed].map(([from, to]) => ({ from, to, between: randomBytes(16).toString('hex') }));
  return [
    ...steps.map(({ from, between }) => rename(from, between)),
    ...steps.map(({ between, to }) => rename(between, to)),
  ];
}

/** The statements that insert each label of `add` at its position in `ordered`. */
export function additions(type: string, present: string[], ordered: string[], add: string[]): string[] {
  const first = ordered.find((label) => present.includes(label));
  let place = first === undefined ? '' : ` BEFORE ${dialect.literal(first)}`;
  const statements: string[] = [];
  for (const label of ordered.filter((one) => present.includes(one) || add.includes(one))) {
    if (!present.includes(label)) statements.push(`ALTER TYPE ${type} ADD VALUE ${dialect.literal(label)}${place}`);
    place = ` AFTER ${dialect.literal(label)}`;
  }
  return statements;
}

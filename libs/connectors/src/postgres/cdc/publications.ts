import { MillraceError } from '#model';
import type { CapturedTable } from '#kits/change-log/change-log';
import { queryTexts, type Session } from '#kits/database/session';
import { oidOf } from '../table-oid.js';
import { postgresDialect as dialect } from '../dialect.js';
import { type FeedObjects, treeOf } from './names.js';

const NOTE_PREFIX = 'Millrace: ';
const LOCK_TIMEOUT = '5s';

/** The comment on a publication that Millrace made. A bookmark has all fields. */
export interface Note {
  slot: string;
  feed?: string;
  reader?: string;
  /** The table's oid and name, separated by a space. */
  table?: string;
  /** The log position that the reader's target has committed. */
  position?: string;
}

export interface NotedPublication extends Note {
  name: string;
  /**
   * Whether this is the bookmark of a table that still exists under its name. Any other must not
   * hold the slot back, since no run would advance it.
   */
  holdsSlot: boolean;
}

export interface PublicationFacts {
  owned: boolean;
  hasTable: boolean;
  /** Whether the publication leaves out some rows or some kinds of change. */
  partial: boolean;
}

export async function publicationFacts(
  session: Session,
  name: string,
  { table }: CapturedTable,
): Promise<PublicationFacts | undefined> {
  const [row] = await session.query(
    `WITH listed AS (
       SELECT c.oid, to_jsonb(t) ->> 'rowfilter' AS filter FROM pg_publication_tables t
       JOIN pg_namespace n ON nspname = schemaname JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
       WHERE pubname = ${dialect.literal(name)} AND c.oid IN (${treeOf(table)}))
     SELECT pg_has_role(pubowner, 'USAGE'),
       ${oidOf(table)} IN (SELECT oid FROM listed) OR NOT EXISTS (
         SELECT FROM pg_class WHERE oid IN (${treeOf(table)}) AND relkind <> 'p' AND oid NOT IN (SELECT oid FROM listed)),
       NOT (pubinsert AND pubupdate AND pubdelete) OR EXISTS (SELECT FROM listed WHERE filter IS NOT NULL)
     FROM pg_publication WHERE pubname = ${dialect.literal(name)}`,
  );
  return row && { owned: row[0] === 't', hasTable: row[1] === 't', partial: row[2] === 't' };
}

/** Lists the publications that Millrace has commented on, for one slot or for all. */
export async function notedPublications(session: Session, slot?: string): Promise<NotedPublication[]> {
  const start = slot === undefined ? '{"slot":' : JSON.stringify({ slot }).slice(0, -1);
  const rows = await session.query(
    `SELECT pubname, note, (SELECT oid || ' ' || relname FROM pg_class WHERE oid = substring(note FROM '"table":"(\\d+) ')::oid)
     FROM (SELECT pubname, obj_description(oid, 'pg_publication') AS note FROM pg_publication) noted
     WHERE starts_with(note, ${dialect.literal(NOTE_PREFIX + start)})`,
  );
  return rows.map(([name, text, table]) => {
    const note = JSON.parse(String(text).slice(NOTE_PREFIX.length)) as Note;
    return { ...note, name: String(name), holdsSlot: note.table === table };
  });
}

export function noteStatement(publication: string, { slot, feed, reader, table, position }: Note): string {
  const text = NOTE_PREFIX + JSON.stringify({ slot, feed, reader, table, position });
  return `COMMENT ON PUBLICATION ${dialect.identifier(publication)} IS ${dialect.literal(text)}`;
}

/**
 * The statements that are still needed to publish the table's changes, and to make the slot wait
 * for its reader.
 */
export async function publishStatements(
  session: Session,
  captured: CapturedTable,
  { slot, publication, bookmark }: FeedObjects,
): Promise<string[]> {
  const { table, feed } = captured;
  const [name, target] = [dialect.identifier(publication), dialect.rowsOf(table, captured.ownRowsOnly)];
  const found = await publicationFacts(session, publication, captured);
  const statements = found
    ? [...(found.hasTable ? [] : [`ALTER PUBLICATION ${name} ADD TABLE ${target}`])]
    : [`CREATE PUBLICATION ${name} FOR TABLE ${target}`];
  if (!found && publication !== bookmark) statements.push(noteStatement(publication, { slot }));
  if (bookmark === null) return statements;
  if (publication !== bookmark && !(await publicationFacts(session, bookmark, captured))) {
    statements.push(`CREATE PUBLICATION ${dialect.identifier(bookmark)}`);
  }
  const id = `${(await queryTexts(session, `SELECT ${oidOf(table)}`)).join()} ${table.name}`;
  const noted = (await notedPublications(session, slot)).find((other) => other.name === bookmark);
  if (noted?.table === id) return statements;
  return [
    ...statements,
    noteStatement(bookmark, { slot, feed: feed.name, reader: feed.reader, table: id, position: '0/0' }),
  ];
}

/**
 * Runs the statements in one writable transaction and one round trip, in a session that is
 * otherwise read-only.
 */
export async function write(session: Session, statements: string[]): Promise<void> {
  if (statements.length === 0) return;
  const settings = [
    'SET TRANSACTION READ WRITE',
    `SET LOCAL lock_timeout = '${LOCK_TIMEOUT}'`,
    // The commit would otherwise wait without end for a synchronous standby that is down.
    'SET LOCAL synchronous_commit = local',
  ];
  await session.execute([...settings, ...statements].join(';\n'));
}

/**
 * Publishes the table. It tries twice, since the tables of a wildcard may race to create the
 * mapping's one publication.
 */
export async function publish(session: Session, captured: CapturedTable, objects: FeedObjects): Promise<void> {
  const attempt = async (): Promise<void> => write(session, await publishStatements(session, captured, objects));
  await attempt().catch((error: unknown) => {
    if (!['duplicate_key', 'database_error'].includes(MillraceError.from(error).code)) throw error;
    return attempt();
  });
}

/**
 * Call it once the slot exists. The server's decoder can miss a publication that committed while the slot was being
 * made, as by another table of a wildcard, until the next change of any catalog. PostgreSQL 18 then leaves the table's
 * changes out, with only a warning. Writing the bookmark's comment again is such a change.
 */
export async function refreshDecodersCatalog(session: Session, { slot, bookmark }: FeedObjects): Promise<void> {
  const noted = (await notedPublications(session, slot)).find(({ name }) => name === bookmark);
  if (noted) await write(session, [noteStatement(noted.name, noted)]);
}

export function dropPublications(session: Session, publications: NotedPublication[]): Promise<void> {
  return write(
    session,
    publications.map(({ name }) => `DROP PUBLICATION IF EXISTS ${dialect.identifier(name)}`),
  );
}

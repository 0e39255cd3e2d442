import { MillraceError, type TableName } from '#model';
import type { Row } from '#sql';
import type { Session } from './session.js';

/**
 * Finds the views over a table by searching their definitions, for a database that records no dependencies. It finds
 * none without `INFORMATION_SCHEMA.VIEWS`.
 */
export async function viewsByDefinition(session: Session, table: Required<TableName>): Promise<TableName[]> {
  // A view with a hidden definition counts only if it is in the table's schema, since otherwise every system view would
  // count.
  const listed = `table_schema = ${session.dialect.literal(table.schema)} OR view_definition LIKE '_%'`;
  const views = await session
    .query(`SELECT table_schema, table_name, view_definition FROM INFORMATION_SCHEMA.VIEWS WHERE ${listed}`)
    .catch((error: unknown) => {
      if (MillraceError.from(error).remedy !== 'stop') throw error;
      return [];
    });
  return viewsNaming(table, views);
}

/**
 * The views that may read the table, from rows of a view's schema, name and definition. A view counts if its
 * definition has the name of the table or of another such view, or if the login may not see the definition.
 */
function viewsNaming(table: TableName, views: Row[]): TableName[] {
  const found = [table];
  let rest = views;
  const take = (matches: (definition: string) => boolean): void => {
    const taken = rest.filter(([, , definition]) => matches(definition ?? ''));
    rest = rest.filter((view) => !taken.includes(view));
    found.push(...taken.map(([schema, name]) => ({ schema: String(schema), name: String(name) })));
  };
  take((definition) => definition === '');
  for (const { name } of found) take((definition) => hasWord(definition.toLowerCase(), name.toLowerCase()));
  return found.slice(1);
}

function hasWord(text: string, word: string): boolean {
  const pieces = text.split(word);
  return pieces
    .slice(1)
    .some((after, index) => !/[\p{L}\d_$]$/u.test(pieces[index] ?? '') && !/^[\p{L}\d_$]/u.test(after));
}

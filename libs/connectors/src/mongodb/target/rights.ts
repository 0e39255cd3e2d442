import type { Db } from 'mongodb';
import { MillraceError } from '#connector-api';

const ACTIONS = ['find', 'insert', 'update', 'remove', 'createIndex', 'dropCollection', 'renameCollectionSameDB'];

interface Login {
  authenticatedUsers: unknown[];
  authenticatedUserPrivileges?: {
    resource: { db?: string; collection?: string; anyResource?: boolean };
    actions: string[];
  }[];
}

/** Fails if the login may not load collections. It needs the whole database, since work collections get new names. */
export async function checkRights(db: Db): Promise<void> {
  const status = await db.command({ connectionStatus: 1, showPrivileges: true });
  const { authenticatedUsers, authenticatedUserPrivileges: privileges } = status.authInfo as Login;
  if (authenticatedUsers.length === 0 || !privileges) return;
  const granted = privileges.flatMap(({ resource: { db: name, collection, anyResource }, actions }) =>
    anyResource || (collection === '' && (name === '' || name === db.databaseName)) ? actions : [],
  );
  const missing = granted.includes('anyAction') ? [] : ACTIONS.filter((action) => !granted.includes(action));
  if (missing.length === 0) return;
  throw new MillraceError(
    'permission_denied',
    `permission denied: the login lacks ${missing.join(', ')} on ${db.databaseName}; grant it the role readWrite`,
  );
}

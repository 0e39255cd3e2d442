import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { checkMapping, whyUnusable } from '#engine';
import { Catalog, type CatalogView, type NamedConnection, type Page, pageOf } from '#metadata';
import {
  type Connection,
  connectionNamesOf,
  connectorOf,
  findSettings,
  hideSecrets,
  isLocalPath,
  MillraceError,
  settingsOf,
} from '#model';
import { type Preconditions, requirePreconditions } from '../api/preconditions.js';
import { Problem } from '../api/problem.js';
import { requireRealSecrets } from '../secrets/real-secrets.js';
import { ConnectionOpener } from './connection-opener.js';
import type { ConnectionBody, ConnectionListQuery, ConnectionTest } from './connection-schemas.js';

@Injectable()
export class ConnectionsService {
  constructor(
    private readonly catalog: Catalog,
    private readonly opener: ConnectionOpener,
  ) {}

  async page({ usage, ...request }: ConnectionListQuery): Promise<Page<NamedConnection>> {
    if (!usage) return this.catalog.read((view) => view.connectionPage(request));
    const usable = (await this.catalog.read((view) => view.connectionsAfter(request.after))).filter(
      ({ name, connection }) => !whyUnusable(name, usage, { [name]: connection }, this.opener.connectors),
    );
    return pageOf(usable, request.limit, ({ name }) => name);
  }

  get(name: string): Promise<Connection> {
    return this.catalog.read((view) => requireConnection(view, name));
  }

  /** Returns the connection that it has replaced, if any. */
  put(name: string, connection: Connection, expected: Preconditions): Promise<Connection | null> {
    this.requireValidOnServer(connection);
    return this.catalog.edit(async (editor) => {
      const stored = await editor.connection(name);
      requirePreconditions(expected, 'connection', name, stored && this.shown({ name, connection: stored }));
      if (stored?.locked && !isDeepStrictEqual(stored, { ...connection, locked: true })) throw lockedProblem(name);
      await editor.saveConnection(name, connection);
      await this.requireMappingsValid(editor, name);
      return stored;
    });
  }

  delete(name: string, expected: Preconditions): Promise<void> {
    return this.catalog.edit(async (editor) => {
      const connection = await requireConnection(editor, name);
      requirePreconditions(expected, 'connection', name, this.shown({ name, connection }));
      if (connection.locked) throw lockedProblem(name);
      const [user, ...others] = await editor.mappingsUsing(name);
      if (user) {
        const more = others.length > 0 ? ` and ${others.length} more` : '';
        throw Problem.conflict(`connection "${name}" is in use by mapping "${user.name}"${more}`);
      }
      await editor.deleteConnection(name);
    });
  }

  setLocked(name: string, locked: boolean): Promise<void> {
    return this.catalog.edit(async (editor) => {
      await editor.saveConnection(name, { ...(await requireConnection(editor, name)), locked: locked || undefined });
    });
  }

  async test(name: string): Promise<ConnectionTest> {
    return this.tryOut(name, await this.get(name));
  }

  /** Tests a connection, which need not be stored. */
  tryOut(name: string, connection: Connection): Promise<ConnectionTest> {
    this.requireValidOnServer(connection);
    const connections = this.opener.open({ [name]: connection });
    return connections.test(name).then(
      () => ({ ok: true, error: null, ...this.warningsOf(connection) }),
      (error: unknown) => ({ ok: false, error: MillraceError.from(error).toJSON() }),
    );
  }

  /** Returns the connection with its secrets hidden. */
  shown({ name, connection }: NamedConnection): ConnectionBody {
    return { name, ...hideSecrets(settingsOf(this.opener.connectors, connection), connection) };
  }

  /** Call it only after a test has passed, which shows that the paths are within the file roots. */
  private warningsOf(connection: Connection): Pick<ConnectionTest, 'warnings'> {
    const { path } = connection;
    const settings = settingsOf(this.opener.connectors, connection);
    const isLocal = findSettings(settings, { path }, isLocalPath).length > 0;
    const isAbsent = typeof path === 'string' && isLocal && !/[*?]/.test(path) && !existsSync(path);
    return isAbsent
      ? { warnings: [`${path} does not exist, so there is nothing to read; a load would create it`] }
      : {};
  }

  requireValidOnServer(connection: Connection): void {
    const settings = settingsOf(this.opener.connectors, connection);
    const relative = findSettings(
      settings,
      connection,
      (text, annotations) => isLocalPath(text, annotations) && !isAbsolute(text),
    );
    if (relative.length > 0) {
      throw Problem.invalid(relative.map((path) => ({ path, message: 'must be absolute on a server' })));
    }
    requireRealSecrets(settings, connection);
  }

  private async requireMappingsValid(view: CatalogView, name: string): Promise<void> {
    const connections = await view.allConnections();
    for (const mapping of await view.mappingsUsing(name)) {
      // A mapping whose plugin is missing cannot be checked, and must not block edits to its other connections.
      if (connectionNamesOf(mapping).some((used) => !connectorOf(this.opener.connectors, connections[used]))) continue;
      const [problem] = checkMapping(mapping, connections, this.opener.connectors);
      if (problem) throw Problem.conflict(`mapping "${mapping.name}" would become invalid: ${problem.message}`);
    }
  }
}

export async function requireConnection(view: CatalogView, name: string): Promise<Connection> {
  const connection = await view.connection(name);
  if (!connection) throw Problem.notFound('connection', name);
  return connection;
}

export function lockedProblem(name: string): Problem {
  return Problem.conflict(
    `connection "${name}" is locked; unlock it first, or send it unchanged but for "locked": false`,
  );
}

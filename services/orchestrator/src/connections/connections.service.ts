import { isAbsolute } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Inject, Injectable } from '@nestjs/common';
import { checkMapping, Connections, whyUnusable } from '#engine';
import { Catalog, type CatalogView, type NamedConnection, type Page, pageOf } from '#metadata';
import { type Connection, type ConnectorRegistry, isUrl, MillraceError } from '#model';
import { takenProblem } from '../api/only-new.js';
import { Problem } from '../api/problem.js';
import { requireRealSecrets } from '../api/real-secrets.js';
import { CONNECTORS } from '../tokens.js';
import type { ConnectionListQuery, ConnectionTest } from './connection-schemas.js';

@Injectable()
export class ConnectionsService {
  constructor(
    private readonly catalog: Catalog,
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
  ) {}

  async page({ usage, ...request }: ConnectionListQuery): Promise<Page<NamedConnection>> {
    if (!usage) return this.catalog.read((view) => view.connectionPage(request));
    const usable = (await this.catalog.read((view) => view.connectionsAfter(request.after))).filter(
      ({ name, connection }) => !whyUnusable(name, usage, { [name]: connection }, this.connectors),
    );
    return pageOf(usable, request.limit, ({ name }) => name);
  }

  get(name: string): Promise<Connection> {
    return this.catalog.read((view) => requireConnection(view, name));
  }

  put(name: string, connection: Connection, onlyNew: boolean): Promise<{ created: boolean }> {
    requireFitForServer(connection);
    return this.catalog.edit(async (editor) => {
      const stored = await editor.connection(name);
      if (stored && onlyNew) throw takenProblem('connection', name);
      if (stored?.locked && !isDeepStrictEqual(stored, { ...connection, locked: true })) throw lockedProblem(name);
      await editor.saveConnection(name, connection);
      await this.requireMappingsValid(editor, name);
      return { created: !stored };
    });
  }

  delete(name: string): Promise<void> {
    return this.catalog.edit(async (editor) => {
      if ((await requireConnection(editor, name)).locked) throw lockedProblem(name);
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

  /** It need not be stored. */
  tryOut(name: string, connection: Connection): Promise<ConnectionTest> {
    requireFitForServer(connection);
    const connections = new Connections(this.connectors, { [name]: connection });
    return connections.test(name).then(
      () => ({ ok: true, error: null }),
      (error: unknown) => ({ ok: false, error: MillraceError.from(error).toJSON() }),
    );
  }

  private async requireMappingsValid(view: CatalogView, name: string): Promise<void> {
    const connections = await view.allConnections();
    for (const mapping of await view.mappingsUsing(name)) {
      const [problem] = checkMapping(mapping, connections, this.connectors);
      if (problem) throw Problem.conflict(`mapping "${mapping.name}" would become invalid: ${problem.message}`);
    }
  }
}

async function requireConnection(view: CatalogView, name: string): Promise<Connection> {
  const connection = await view.connection(name);
  if (!connection) throw Problem.notFound('connection', name);
  return connection;
}

function requireFitForServer(connection: Connection): void {
  if ('path' in connection && !isAbsolute(connection.path) && !(connection.type === 'file' && isUrl(connection.path))) {
    throw Problem.invalid([{ path: ['path'], message: 'must be absolute on a server' }]);
  }
  if (
    'state' in connection &&
    connection.state &&
    !isAbsolute(connection.state.path) &&
    !isUrl(connection.state.path)
  ) {
    throw Problem.invalid([{ path: ['state', 'path'], message: 'must be absolute on a server' }]);
  }
  requireRealSecrets(connection);
}

function lockedProblem(name: string): Problem {
  return Problem.conflict(
    `connection "${name}" is locked; unlock it first, or send it unchanged but for "locked": false`,
  );
}

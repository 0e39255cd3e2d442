import { refuseConflicts, TargetTables } from '#engine';
import { MillraceError, runnable } from '#model';
import { connectionsOf, type LoadedProject, loadProject } from '#project';
import { ApiClient, type ServerOptions } from '../api-client.js';
import { printSuccess } from '../output/terminal.js';

/** Creates or replaces the definitions in the file on the server, and leaves the server's other definitions alone. */
export async function apply(file: string, options: ServerOptions): Promise<void> {
  const project = await loadProject(file);
  const { connections, mappings, workflows } = project;
  const tables = new TargetTables(mappings, connectionsOf(project), true);
  for (const mapping of mappings) await refuseConflicts(runnable(mapping), tables);
  const client = await ApiClient.create(options);
  await requirePlugins(project, client);
  const put = async (kind: string, name: string, body: object): Promise<void> => {
    const { status } = await client
      .request('PUT', `${kind}s/${encodeURIComponent(name)}`, body)
      .catch((error: unknown) => {
        throw MillraceError.from(error).at(`${kind} "${name}"`);
      });
    printSuccess(`${kind} ${name} ${status === 201 ? 'created' : 'updated'}`);
  };
  for (const [name, connection] of Object.entries(connections)) await put('connection', name, connection);
  // The server refuses a mapping that shares a table with a stored one, until that one has its new scope or table, and
  // a followed mapping until it has left its workflow. So what is refused is sent again after the rest.
  const definitions = [
    ...mappings.map((body) => ({ kind: 'mapping', body })),
    ...workflows.map((body) => ({ kind: 'workflow', body })),
  ];
  const refused: { kind: string; body: { name: string } }[] = [];
  for (const { kind, body } of definitions) {
    await put(kind, body.name, body).catch((error: unknown) => {
      if (MillraceError.from(error).code !== 'invalid_config') throw error;
      refused.push({ kind, body });
    });
  }
  for (const { kind, body } of refused) await put(kind, body.name, body);
}

interface ServerSchemas {
  connection: { oneOf: { properties: { type: { const: string } } }[] };
}

/** A server loads only the plugins that it was started with. Asking first means that nothing is half applied. */
async function requirePlugins({ connections, plugins }: LoadedProject, client: ApiClient): Promise<void> {
  const needing = Object.entries(connections).filter(([, { type }]) => plugins.some((plugin) => plugin.type === type));
  if (needing.length === 0) return;
  const { body } = await client.request<ServerSchemas>('GET', 'schemas');
  const known = body.connection.oneOf.map(({ properties }) => properties.type.const);
  const problems = needing.flatMap(([name, { type }]) =>
    known.includes(type) ? [] : `connection "${name}": the server has no connector of type ${type}`,
  );
  if (problems.length === 0) return;
  const advice =
    'install the plugin on the server and its workers, name it in their MILLRACE_PLUGINS, and restart them';
  throw new MillraceError('invalid_config', `${problems.join('; ')}; ${advice}`);
}

import { connectors } from '#connectors';
import { Connections, refuseRivals, TargetTables } from '#engine';
import { MillraceError, runnable, type WrittenMapping } from '#model';
import { ApiClient, type ServerOptions } from '../api-client.js';
import { printSuccess } from '../output/terminal.js';
import { loadProject } from '../project-file/load-project.js';

/** Creates or replaces what the file names. What else the server has stays. */
export async function apply(file: string, options: ServerOptions): Promise<void> {
  const { connections, mappings, workflows } = await loadProject(file);
  const tables = new TargetTables(mappings, new Connections(connectors, connections), true);
  for (const mapping of mappings) await refuseRivals(runnable(mapping), tables);
  const client = await ApiClient.create(options);
  const put = async (kind: string, name: string, body: object): Promise<void> => {
    const { status } = await client
      .request('PUT', `${kind}s/${encodeURIComponent(name)}`, body)
      .catch((error: unknown) => {
        throw MillraceError.from(error).at(`${kind} "${name}"`);
      });
    printSuccess(`${kind} ${name} ${status === 201 ? 'created' : 'updated'}`);
  };
  for (const [name, connection] of Object.entries(connections)) await put('connection', name, connection);
  // The server refuses a mapping that shares a table with a stored one, until that one has its new scope or table.
  const refused: WrittenMapping[] = [];
  for (const mapping of mappings) {
    await put('mapping', mapping.name, mapping).catch((error: unknown) => {
      if (MillraceError.from(error).code !== 'invalid_config') throw error;
      refused.push(mapping);
    });
  }
  for (const mapping of refused) await put('mapping', mapping.name, mapping);
  for (const workflow of workflows) await put('workflow', workflow.name, workflow);
}

import { checkConfig, type Connection, projectSchemaOf, replaceSecrets, settingsOf } from '#model';
import type { LoadedProject } from './load-project.js';
import { ProjectDocument } from './project-document.js';

const ONE_VARIABLE = /^\$\{[A-Za-z_]\w*\}$/;

export interface ShareableConnections {
  connections: Record<string, Connection>;
  plugins?: string[];
  /** The variables that replace secrets which the file has in plain text. */
  newVariables: string[];
}

/**
 * Returns connections as the file has them, with every `${NAME}` left as it is and with no secret. The file must be
 * valid.
 */
export async function shareableConnections(
  file: string,
  names: string[],
  project: LoadedProject,
): Promise<ShareableConnections> {
  const { connectors } = project;
  const document = await ProjectDocument.read(file);
  // A password that looks like a number must first be read as text, or it would not be found.
  for (const { path } of checkConfig(projectSchemaOf(connectors), document.value()).problems ?? [])
    document.reinterpret(path);
  const { connections, plugins } = document.value() as Pick<ShareableConnections, 'connections' | 'plugins'>;
  const newVariables: string[] = [];
  const variableFor = (connection: string): string => {
    const stem = `${connection.toUpperCase().replace(/\W/g, '_').replace(/^\d/, '_$&')}_SECRET`;
    const earlier = newVariables.filter((variable) => variable.startsWith(stem)).length;
    const variable = earlier === 0 ? stem : `${stem}_${earlier + 1}`;
    newVariables.push(variable);
    return `\${${variable}}`;
  };
  const entries = Object.entries(connections)
    .filter(([name]) => names.includes(name))
    .map(([name, connection]): [string, Connection] => [
      name,
      replaceSecrets(settingsOf(connectors, project.connections[name] ?? connection), connection, (secret) =>
        secret === '' || ONE_VARIABLE.test(secret) ? secret : variableFor(name),
      ),
    ]);
  return { connections: Object.fromEntries(entries), plugins, newVariables };
}

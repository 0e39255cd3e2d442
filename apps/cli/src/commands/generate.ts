import { Document, isMap, isSeq, visit } from 'yaml';
import { connectors } from '#connectors';
import { checkGenerateRequest, Connections, proposeMappings } from '#engine';
import { type Connection, type GenerateRequest, type Mapping, MillraceError, runnable } from '#model';
import { refuseUnknownName } from '../flags.js';
import { printWarning } from '../output/terminal.js';
import { loadProject } from '../project-file/load-project.js';
import { escapeVariables } from '../project-file/project-document.js';
import { shareableConnections } from '../project-file/shareable-connections.js';

type Flags = Omit<GenerateRequest, 'schemas' | 'tables'> & { schema?: string[]; table?: string[] };

/** Prints a whole project file. The one that it reads is left alone. */
export async function generate(file: string, { schema, table, ...flags }: Flags): Promise<void> {
  const project = await loadProject(file);
  const request = { ...flags, schemas: schema, tables: table };
  const problems = checkGenerateRequest(request, project.connections, connectors);
  if (problems.length > 0) {
    throw new MillraceError(
      'invalid_config',
      problems.map(({ path, message }) => `--${path.join()}: ${message}`).join('\n'),
    );
  }
  // What is printed takes the place of the file's mappings of this source, and may join the others.
  const others = project.mappings.filter((mapping) => runnable(mapping).source.connection !== request.source);
  const { mappings, warnings } = await proposeMappings(
    request,
    new Connections(connectors, project.connections),
    others,
  ).catch(refuseUnknownName);
  const { connections, newVariables } = await shareableConnections(file, [request.source, request.target]);
  warnings.forEach(printWarning);
  for (const variable of newVariables)
    printWarning(`a secret of the file is printed as \${${variable}}; set that variable`);
  process.stdout.write(toYaml(connections, mappings));
}

function toYaml(connections: Record<string, Connection>, mappings: Mapping[]): string {
  const document = new Document({ version: 1, connections, mappings }, { aliasDuplicateObjects: false });
  const list = document.get('mappings');
  if (isSeq(list)) {
    visit(list, {
      Scalar: (_, node) => {
        if (typeof node.value === 'string') node.value = escapeVariables(node.value);
      },
      Pair: (_, { value }) => {
        if (isMap(value) || isSeq(value)) value.flow = true;
      },
    });
  }
  return document.toString({ lineWidth: 0 });
}

import { resolve } from 'node:path';
import { loadConnectors, loadPlugins } from '#connectors/load';
import { Connections, describeForeignTables } from '#engine';
import { MillraceError, type WrittenMapping } from '#model';
import { type LoadedProject, loadProject } from '../load-project.js';
import type { ProjectInput } from '../project-input.js';
import type { CopyRequest } from './copy-request.js';
import { locateEnd } from './locate-end.js';
import { surveyCopy, type SurveyedCopy } from './survey-copy.js';

/** A copy that has been checked, and has changed nothing yet. */
export interface PreparedCopy extends SurveyedCopy {
  request: CopyRequest;
}

/**
 * Makes the project of a copy, and fails on all that can be known before a row is read. For a cutover, tables that
 * have been cut over already are no obstacle.
 */
export async function prepareCopy(
  request: CopyRequest,
  { cancel, forCutover = false }: { cancel: AbortSignal; forCutover?: boolean },
): Promise<PreparedCopy> {
  const plugins = await loadPlugins(request.plugins ?? [], process.cwd());
  const ends = {
    source: await locateEnd(request.source, 'source', plugins),
    target: await locateEnd(request.target, 'target', plugins),
  };
  const configs = { source: ends.source.connection, target: ends.target.connection };
  const connectors = await loadConnectors(plugins, [configs.source.type, configs.target.type]);
  const connections = new Connections(connectors, configs, cancel);
  if (connections.isFolder('source') && resolve(request.source.location) === resolve(request.target.location)) {
    throw new MillraceError(
      'invalid_config',
      'the source and the target are the same, so the copy would write over its own source',
    );
  }
  const copy = await surveyCopy(request, {
    ends,
    connections,
    cancel,
    projectOf: (mapping) => projectOf({ plugins, connections: configs, mappings: [mapping] }),
  });
  const refused = copy.tables.flatMap(({ foreign }) =>
    !foreign || (forCutover && foreign.reason === 'cut over') ? [] : foreign,
  );
  if (refused.length > 0 && !request.replace) {
    throw new MillraceError(
      'invalid_config',
      `${describeForeignTables(refused)}\nnothing was changed; to replace their rows, add --replace`,
    );
  }
  const [obstacle] = await copy.findObstacles();
  if (obstacle) throw obstacle;
  return { ...copy, request };
}

/** Checks the project as that of a file is checked. Settings without a value are left out, as they are in a file. */
function projectOf({
  plugins,
  ...rest
}: Pick<LoadedProject, 'plugins' | 'connections'> & { mappings: WrittenMapping[] }): Promise<LoadedProject> {
  const written = JSON.parse(JSON.stringify(rest)) as ProjectInput;
  return loadProject({ ...written, plugins }).catch((thrown: unknown) => {
    const { code, message } = MillraceError.from(thrown);
    throw new MillraceError(code, message.replace(/^mappings\[0\]\.?/gm, ''));
  });
}

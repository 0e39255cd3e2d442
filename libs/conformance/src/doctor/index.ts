import { type Connections, listTables } from '#engine';
import { connectionNamesOf, connectorOf, entriesOf, type WrittenMapping } from '#model';
import { connectionsOf, type LoadedProject, MappingChecker } from '#project';
import { TESTED } from '../workbench.js';
import { type Finding, type Outcome, outcomeOf } from './finding.js';
import { scratchChecks } from './scratch-checks.js';

export type { Finding };

const PROBLEMS_SHOWN = 5;

export interface DoctorOptions {
  /** The schema in which tables may be made and dropped. Without it, nothing is written. */
  schema?: string;
  /** Ends the checks once the current one has removed its table. */
  cancel: AbortSignal;
}

/** Checks one connection of a project against its real server. */
export async function* diagnose(project: LoadedProject, name: string, options: DoctorOptions): AsyncGenerator<Finding> {
  for await (const outcome of outcomesOf(project, name, options)) {
    // The suite has a name of its own for the connection.
    const detail = outcome.detail?.replaceAll(`connection "${TESTED}"`, () => `connection "${name}"`);
    yield { connection: name, ...outcome, detail };
    if (options.cancel.aborted) return;
  }
}

async function* outcomesOf(project: LoadedProject, name: string, { schema }: DoctorOptions): AsyncGenerator<Outcome> {
  const connections = connectionsOf(project);
  const config = project.connections[name];
  const connector = connectorOf(project.connectors, config);
  const login = await outcomeOf('logs in', async () => {
    await connections.test(name);
    return connector?.source && versionOf(connections, name);
  });
  yield login;
  if (login.status === 'failed' || !config || !connector) return;
  if (connector.source && config.usage !== 'target') {
    const countTables = async (): Promise<string> => `${(await listTables(name, connections)).length} found`;
    // A target that is a file or a folder does not exist before its first load.
    yield outcomeOf('lists tables', countTables, ({ code }) => code === 'not_found');
  }
  const checker = new MappingChecker(project.mappings, connections);
  for (const mapping of project.mappings.filter((one) => connectionNamesOf(one).includes(name))) {
    yield mappingOutcome(checker, mapping, name);
  }
  if (!connections.runsSql(name)) {
    if (connector.target && schema !== undefined)
      yield { check: 'loads', status: 'note', detail: 'not tried, since only SQL databases are written to' };
    return;
  }
  if (schema !== undefined && config.usage !== 'source') yield* scratchChecks(connector, config, schema);
  else {
    const detail =
      schema === undefined ? 'not tried without a scratch schema' : 'not tried, since its usage is "source"';
    yield { check: 'loads', status: 'note', detail };
  }
}

/** A problem on the mapping's other side fails the check of that side's connection, and is only noted here. */
async function mappingOutcome(checker: MappingChecker, mapping: WrittenMapping, name: string): Promise<Outcome> {
  const check = `has what the mapping "${mapping.name}" needs`;
  const { source, target, targets = [target] } = mapping;
  const ends = { source: [source, ...entriesOf(mapping).map(({ entry }) => entry)], target: targets };
  const problems: string[] = [];
  let otherSide: string | undefined;
  for await (const { error, isExcused, side, connection } of checker.problemsOf(mapping)) {
    if (isExcused) continue;
    const isOwn = connection ? connection === name : ends[side].some((end) => end?.connection === name);
    // The problem of a wildcard's table keeps the name of that table.
    const { message } = error;
    const detail = message.startsWith(`${mapping.name}: `) ? message.slice(mapping.name.length + 2) : message;
    if (!isOwn) otherSide = side;
    else if (problems.push(detail) === PROBLEMS_SHOWN) break;
  }
  if (problems.length > 0) return { check, status: 'failed', detail: problems.join('\n') };
  if (otherSide) return { check, status: 'note', detail: `not fully tried, since its ${otherSide} has a problem` };
  return { check, status: 'ok' };
}

function versionOf(connections: Connections, name: string): Promise<string | undefined> {
  return connections
    .withSource(name, async (source) => (await source.serverVersion?.())?.replace(/\s+/g, ' '))
    .catch(() => undefined);
}

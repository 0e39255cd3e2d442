import { Injectable } from '@nestjs/common';
import {
  checkMapping,
  type Connections,
  describeForeignTables,
  type ForeignTable,
  previewLoad,
  previewStructure,
  resetWatermark,
} from '#engine';
import { Catalog, Copies, NextRuns } from '#metadata';
import {
  type ConnectionRole,
  connectorOf,
  isWildcard,
  itemAt,
  mappingSchema,
  MillraceError,
  type Preview,
  showTableName,
  targetTableOf,
  totalStructure,
  type WrittenMapping,
} from '#model';
import { connectionsOf } from '#project';
import { type CopySurroundings, forEveryTable, surveyCopy, type SurveyedCopy } from '#project/copy';
import { asProblem, Problem } from '../api/problem.js';
import { checked } from '../api/schema.pipe.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { MappingsService } from '../mappings/mappings.service.js';
import { RunsService } from '../runs/runs.service.js';
import { guardedMappingOf } from './copy-mapping.js';
import type { CopyBody, CopyCheck, StartedCopy } from './copy-schemas.js';
import { projectOf } from './served-project.js';

const MOST_WARNINGS = 100;
const NOTHING = {
  foreign: [],
  tables: [],
  keyless: [],
  makesSlot: false,
  notCarried: [],
  isPlanned: false,
  warnings: [],
};

/** Makes a stored mapping by the rules of `millrace copy`. */
@Injectable()
export class CopiesService {
  constructor(
    private readonly catalog: Catalog,
    private readonly copies: Copies,
    private readonly mappings: MappingsService,
    private readonly nextRuns: NextRuns,
    private readonly runs: RunsService,
    private readonly opener: ConnectionOpener,
  ) {}

  /** Says what the copy would do, and what is in its way. It changes nothing. */
  async check(body: CopyBody, cancel: AbortSignal): Promise<CopyCheck> {
    const surroundings = await this.surroundingsOf(body, cancel);
    const obstacles: MillraceError[] = [];
    const note = (error: unknown): undefined => void obstacles.push(MillraceError.from(error));
    const shown = (): CopyCheck['obstacles'] => obstacles.map(({ code, message }) => ({ code, message }));
    const copy = await survey(body, surroundings).catch(note);
    if (!copy) return { ...NOTHING, obstacles: shown() };

    const { connections } = surroundings;
    obstacles.push(...(await copy.findObstacles()));
    await this.mappings.requireNoNewRival(itemAt(copy.project.mappings, 0)).catch(note);
    const previews = (obstacles.length === 0 && (await previewsOf(copy, connections).catch(note))) || [];
    const named = (table: string, text: string): string => (previews.length > 1 ? `${table}: ${text}` : text);
    return {
      obstacles: shown(),
      foreign: foreignTablesOf(copy),
      tables: copy.tables.map(({ name, mapping, estimatedRows = null }) => ({
        name,
        target: showTableName(targetTableOf(connections.withNameCase(mapping))),
        load: mapping.load ?? 'full_refresh',
        estimatedRows,
      })),
      keyless: connections.runsSql(body.source) ? copy.keyless : [],
      makesSlot: copy.tables.some(({ mapping }) => connections.readsSlot(mapping)),
      notCarried: [...(totalStructure(previews)?.notCarried ?? []), ...copy.notCarried],
      isPlanned: previews.length > 0,
      warnings: previews
        .flatMap(({ target, warnings, risks }) => [...warnings, ...risks].map((text) => named(target, text)))
        .slice(0, MOST_WARNINGS),
    };
  }

  /** Checks the copy again, stores its mapping and starts its first run. Returns the tables that it takes over too. */
  async start(body: CopyBody, cancel: AbortSignal): Promise<StartedCopy & { replaced: string[] }> {
    const { name } = body;
    const copy = await survey(body, await this.surroundingsOf(body, cancel)).catch(asProblem);
    const allowed = new Set(body.append ? [] : body.replace);
    const refused = foreignTablesOf(copy).filter(({ table }) => !allowed.has(table));
    if (refused.length > 0) {
      const remedy = body.append ? 'choose another table' : 'to replace their rows, name them in "replace"';
      throw Problem.conflict(`${describeForeignTables(refused)}\nnothing was changed; ${remedy}`);
    }
    const [obstacle] = await copy.findObstacles();
    if (obstacle) throw Problem.ofConnection(obstacle);

    const { follow, ...mapping } = body.append ? itemAt(copy.project.mappings, 0) : guardedMappingOf(copy);
    await this.mappings.put(mapping, { createOnly: true });
    if (isWildcard(mapping)) await this.copies.add(name, copy.notCarried);
    for (const table of copy.tables) {
      if (table.isTakenOver) await resetWatermark(table.mapping, connectionsOf(copy.project)).catch(asProblem);
      if (table.needsEmptying) await this.nextRuns.hold(table.mapping.name, name, { truncateTarget: true });
    }
    // The first load is an ordinary run, whose tables can be watched. A follower waits for its end.
    const { id } = await this.runs.trigger({ kind: 'mapping', name, options: {} });
    if (body.follow) await this.mappings.put({ ...mapping, follow: follow ?? true }, {});
    return { mapping: name, runId: id, replaced: foreignTablesOf(copy).map(({ table }) => table) };
  }

  private async surroundingsOf(body: CopyBody, cancel: AbortSignal): Promise<CopySurroundings> {
    const { connectors } = this.opener;
    const [configs, namesake] = await this.catalog.read(
      async (view) =>
        [await view.allConnections(), (await view.mapping(body.name)) ?? (await view.workflow(body.name))] as const,
    );
    const refusal = (field: string, message: string): Problem => Problem.invalid([{ path: [field], message }]);
    if (namesake) throw refusal('name', `there is already a mapping or a workflow "${body.name}"`);
    if (body.append && body.follow) throw refusal('follow', 'cannot go with "append", which would add the rows again');
    const connections = this.opener.open(configs, cancel);
    const endOf = (role: ConnectionRole): CopySurroundings['ends'][ConnectionRole] => {
      const name = body[role];
      const connection = connections.namesFor(role).includes(name) ? configs[name] : undefined;
      const connector = connectorOf(connectors, connection);
      if (!connection || !connector) throw refusal(role, `there is no connection "${name}" that can be a ${role}`);
      return { name, connection, connector };
    };
    const ends = {
      source: { ...endOf('source'), table: body.file?.table, file: body.file?.settings },
      target: endOf('target'),
    };
    if (body.file && !connections.isFolder(body.source)) throw refusal('file', 'needs a file connection as the source');
    if (connections.isFolder(body.source) && body.source === body.target) {
      throw refusal('target', 'is the source, so the copy would write over its own source');
    }
    return {
      ends,
      connections,
      cancel,
      projectOf(chosen) {
        const mapping: WrittenMapping = {
          ...checked(mappingSchema, JSON.parse(JSON.stringify(chosen))),
          name: body.name,
        };
        const problems = checkMapping(mapping, configs, connectors);
        if (problems.length > 0) return Promise.reject(Problem.invalid(problems));
        return Promise.resolve(projectOf(mapping, configs, connectors));
      },
    };
  }
}

/** Surveys as `--replace` does, which finds the tables that are in the way and can still plan their loads. */
function survey(body: CopyBody, surroundings: CopySurroundings): Promise<SurveyedCopy> {
  const { name, tables, exclude, schemas, targetSchema, targetTable, follow, append } = body;
  const load = append ? ({ load: 'append' } as const) : { replace: true };
  return surveyCopy({ name, tables, exclude, schemas, targetSchema, targetTable, follow, ...load }, surroundings);
}

function foreignTablesOf({ tables }: SurveyedCopy): ForeignTable[] {
  return tables.flatMap(({ foreign }) => foreign ?? []);
}

async function previewsOf({ tables }: SurveyedCopy, connections: Connections): Promise<Preview[]> {
  // A table that is taken over can be planned only once its state is reset, and the structure needs all tables.
  if (tables.some(({ isTakenOver }) => isTakenOver)) return [];
  const mappings = tables.map(({ mapping }) => mapping);
  const previewed = await forEveryTable(mappings, (mapping) => previewLoad({ mapping }, connections));
  await previewStructure(previewed, connections);
  return previewed.map(({ preview }) => preview);
}

import { Get, HttpStatus, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Catalog, RunRecords } from '#metadata';
import {
  destinationsOf,
  loadTypeOf,
  type Mapping,
  MillraceError,
  resourceNameSchema,
  rulesOf,
  showTableName,
  type TargetInspection,
} from '#model';
import { forEveryTable } from '#project/copy';
import { Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { Problem } from '../api/problem.js';
import { whenClosed } from '../api/when-closed.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { MappingsService } from './mappings.service.js';

const querySchema = z.strictObject({ of: resourceNameSchema.describe('A mapping, a wildcard or a workflow') });

const foreignRowsSchema = z.object({
  items: z.array(z.object({ mapping: z.string(), table: z.string() })),
  unchecked: z
    .array(z.object({ mapping: z.string(), message: z.string() }))
    .describe('The mappings whose tables could not be looked at, and why'),
});

type ForeignRows = z.infer<typeof foreignRowsSchema>;

/** Lets a client ask its user before a run. The routes that start runs do not depend on it. */
@ApiController('foreign-rows')
export class ForeignRowsController {
  constructor(
    private readonly catalog: Catalog,
    private readonly mappings: MappingsService,
    private readonly records: RunRecords,
    private readonly opener: ConnectionOpener,
  ) {}

  @Get()
  @Needs('operator')
  @ApiOperation({ summary: 'List the tables from which a run would remove rows that its mapping did not load' })
  @ApiOkResponse({ standardSchema: foreignRowsSchema })
  async list(
    @Query({ schema: querySchema }) { of }: z.infer<typeof querySchema>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<ForeignRows> {
    const signal = whenClosed(reply);
    const workflow = await this.catalog.read((view) => view.workflow(of));
    const found: ForeignRows = { items: [], unchecked: [] };
    for (const mapping of workflow?.mappings.map(({ name }) => name) ?? [of]) {
      // A run that is under way may have locked its table, and no second one can start.
      if (!workflow && (await this.records.findUnfinished(mapping))) continue;
      try {
        found.items.push(...(await this.tablesOf(mapping, signal)));
      } catch (error) {
        // A wildcard may match nothing until an earlier step of its workflow has run.
        if (error instanceof Problem && error.status === HttpStatus.NOT_FOUND) continue;
        found.unchecked.push({ mapping, message: MillraceError.from(error).message });
      }
    }
    return found;
  }

  private async tablesOf(name: string, signal: AbortSignal): Promise<ForeignRows['items']> {
    const { mappings, connections: configs } = await this.mappings.resolve(name);
    const connections = this.opener.open(configs, signal);
    const removing = mappings.flatMap((mapping) => destinationsOf(mapping)).filter(removesOtherRows);
    const tables = await forEveryTable(removing, async (mapping) => {
      const target = await connections.inspectTarget(mapping);
      return hasForeignRows(mapping, target) ? [{ mapping: mapping.name, table: showTableName(target.table) }] : [];
    });
    return tables.flat();
  }
}

/** Whether a first run removes the rows that its source lacks. Two settings keep a run from those of others. */
function removesOtherRows(mapping: Mapping): boolean {
  if (mapping.options?.ownTablesOnly || mapping.target.originColumn) return false;
  const { ifAbsent, ifDeleted } = rulesOf(mapping);
  return loadTypeOf(mapping).replaces ?? (ifDeleted ?? ifAbsent) === 'delete';
}

function hasForeignRows({ name }: Mapping, { columns, isEmpty, isUntracked, states }: TargetInspection): boolean {
  if (isUntracked) return true;
  const state = states.find(({ mapping }) => mapping === name);
  return columns !== null && !isEmpty && (state?.onlyAdded ?? !state?.columns);
}

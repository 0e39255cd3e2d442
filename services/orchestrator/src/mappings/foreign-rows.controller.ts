import { Body, Get, HttpStatus, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { checkMapping, expandMapping } from '#engine';
import { Catalog, RunRecords } from '#metadata';
import { checkConfig, mappingSchema, MillraceError, resourceNameSchema, withName } from '#model';
import { Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { asProblem, Problem } from '../api/problem.js';
import { whenClosed } from '../api/when-closed.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { DraftRoute, draftSchema } from '../drafts/draft-route.js';
import { KeepsSecrets } from '../secrets/keeps-secrets.js';
import { findForeignRows } from './foreign-rows.js';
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
@ApiController()
export class ForeignRowsController {
  constructor(
    private readonly catalog: Catalog,
    private readonly mappings: MappingsService,
    private readonly records: RunRecords,
    private readonly opener: ConnectionOpener,
  ) {}

  @Get('foreign-rows')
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
    for (const name of workflow?.mappings.map((step) => step.name) ?? [of]) {
      // A run that is under way may have locked its table, and no second one can start.
      if (!workflow && (await this.records.findUnfinished(name))) continue;
      await addTo(found, name, async () => {
        const { mappings, connections } = await this.mappings.resolve(name);
        return findForeignRows(mappings, connections, this.opener, signal);
      });
    }
    return found;
  }

  /** A mapping with `follow` or a schedule runs with no further request, so the time to ask is before it is saved. */
  @DraftRoute(
    'drafts/foreign-rows',
    'The same for a mapping that is not stored; an invalid one has none',
    foreignRowsSchema,
  )
  @KeepsSecrets('draft')
  async ofDraft(
    @Body({ schema: draftSchema }) draft: Record<string, unknown>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<ForeignRows> {
    const found: ForeignRows = { items: [], unchecked: [] };
    const checked = checkConfig(mappingSchema, draft);
    const configs = await this.catalog.read((view) => view.allConnections());
    if (checked.problems || checkMapping(checked.value, configs, this.opener.connectors).length > 0) return found;
    const [written, signal] = [withName(checked.value), whenClosed(reply)];
    await addTo(found, written.name, async () => {
      const mappings = await expandMapping(written, this.opener.open(configs, signal)).catch(asProblem);
      return findForeignRows(mappings, configs, this.opener, signal);
    });
    return found;
  }
}

async function addTo(found: ForeignRows, mapping: string, find: () => Promise<ForeignRows['items']>): Promise<void> {
  try {
    found.items.push(...(await find()));
  } catch (error) {
    // A wildcard may match nothing until an earlier step of its workflow has run.
    if (error instanceof Problem && error.status === HttpStatus.NOT_FOUND) return;
    found.unchecked.push({ mapping, message: MillraceError.from(error).message });
  }
}

import { Body, Get, HttpCode, HttpStatus, Param, Post, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import {
  checkGenerateRequest,
  type Connections,
  DEFAULT_SAMPLE_ROWS,
  listTables,
  proposeMappings,
  sampleTable,
} from '#engine';
import { Catalog, type Page, pageOf } from '#metadata';
import {
  fileGroupingSchema,
  fileGroupSchema,
  fileSettingsSchema,
  type GenerateRequest,
  generateRequestSchema,
  type ListedTable,
  listedTableSchema,
  type Proposal,
  proposalSchema,
  type TableSample,
  tableSampleSchema,
} from '#model';
import { ChangesNothing, Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { pageQuerySchema, pageSchema } from '../api/paging.js';
import { asProblem, Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { KeepsSecrets } from '../secrets/keeps-secrets.js';
import { ConnectionOpener } from './connection-opener.js';
import { type ConnectionBody, connectionBodySchema } from './connection-schemas.js';
import { ConnectionsService } from './connections.service.js';

const schema = z.string().min(1).optional();
const listQuerySchema = pageQuerySchema.extend({
  schema,
  after: z.hex().optional().describe('The "next" of the page before'),
});
const sampleQuerySchema = z.strictObject({
  schema,
  limit: z.coerce.number().int().min(1).max(1000).default(DEFAULT_SAMPLE_ROWS),
});
const draftSampleQuerySchema = sampleQuerySchema.extend({ table: z.string().min(1) });

const MOST_FILES_SHOWN = 500;

const groupingRequestSchema = fileSettingsSchema
  .pick({ format: true, extension: true })
  .extend({ group: fileGroupSchema.nullish().describe('Null for none') });
const groupingSchema = fileGroupingSchema.extend({
  tables: z.array(z.object({ name: z.string(), files: z.int() })),
  total: z.int().describe(`Of the files, of which the first ${MOST_FILES_SHOWN} are listed`),
});

type ListQuery = z.infer<typeof listQuerySchema>;
type SampleQuery = z.infer<typeof sampleQuerySchema>;

/** Routes that browse a connection's tables and files from the orchestrator. They change nothing. */
@ApiController()
export class BrowsingController {
  constructor(
    private readonly catalog: Catalog,
    private readonly connections: ConnectionsService,
    private readonly opener: ConnectionOpener,
  ) {}

  @Get('connections/:name/tables')
  @ApiOperation({ summary: "List a connection's tables and views" })
  @ApiOkResponse({ standardSchema: pageSchema(listedTableSchema) })
  async list(
    @ResourceName() name: string,
    @Query({ schema: listQuerySchema }) query: ListQuery,
  ): Promise<Page<ListedTable>> {
    const tables = await listTables(name, await this.open(name), query.schema).catch(asProblem);
    const remaining = tables.filter((table) => cursorOf(table) > (query.after ?? ''));
    return pageOf(
      remaining.sort((a, b) => (cursorOf(a) < cursorOf(b) ? -1 : 1)),
      query.limit,
      cursorOf,
    );
  }

  @Get('connections/:name/tables/:table')
  @Needs('operator')
  @ApiOperation({ summary: 'Show the columns and first rows of a table or a view' })
  @ApiOkResponse({ standardSchema: tableSampleSchema })
  async sample(
    @ResourceName() name: string,
    @Param('table') table: string,
    @Query({ schema: sampleQuerySchema }) query: SampleQuery,
  ): Promise<TableSample> {
    const selection = { connection: name, schema: query.schema, table };
    return sampleTable(selection, query.limit, await this.open(name)).catch(asProblem);
  }

  @Post('drafts/connection/rows')
  @ChangesNothing()
  @KeepsSecrets('connection')
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Show the columns and first rows of a table of a connection that is not stored' })
  @ApiOkResponse({ standardSchema: tableSampleSchema })
  sampleDraft(
    @Body({ schema: connectionBodySchema }) { name = 'new', ...connection }: ConnectionBody,
    @Query({ schema: draftSampleQuerySchema }) { limit, ...table }: z.infer<typeof draftSampleQuerySchema>,
  ): Promise<TableSample> {
    this.connections.requireValidOnServer(connection);
    return sampleTable({ connection: name, ...table }, limit, this.opener.open({ [name]: connection })).catch(
      asProblem,
    );
  }

  @Post('connections/:name/files')
  @ChangesNothing()
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: "Show which file falls into which table, with these settings over the connection's" })
  @ApiOkResponse({ standardSchema: groupingSchema })
  async group(
    @ResourceName() name: string,
    @Body({ schema: groupingRequestSchema }) { group, ...formats }: z.infer<typeof groupingRequestSchema>,
  ): Promise<z.infer<typeof groupingSchema>> {
    const connections = await this.open(name);
    const settings = group === undefined ? formats : { ...formats, group: group ?? undefined };
    const found =
      connections.isFolder(name) &&
      (await connections.withSource(name, async (source) => source.grouping?.(settings)).catch(asProblem));
    if (!found) throw new Problem(HttpStatus.BAD_REQUEST, `connection "${name}" is not of type file`);
    const counts = new Map<string, number>();
    for (const { table } of found.files) if (table !== null) counts.set(table, (counts.get(table) ?? 0) + 1);
    return {
      columns: found.columns,
      tables: [...counts].map(([table, files]) => ({ name: table, files })),
      files: found.files.slice(0, MOST_FILES_SHOWN),
      total: found.files.length,
    };
  }

  @Post('generate')
  @ChangesNothing()
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Propose a mapping for each table and view of a connection; stores nothing' })
  @ApiOkResponse({ standardSchema: proposalSchema })
  async generate(@Body({ schema: generateRequestSchema }) request: GenerateRequest): Promise<Proposal> {
    const [configs, stored] = await this.catalog.read(
      async (view) => [await view.allConnections(), await view.allMappings()] as const,
    );
    const problems = checkGenerateRequest(request, configs, this.opener.connectors);
    if (problems.length > 0) throw Problem.invalid(problems);
    return proposeMappings(request, this.opener.open(configs), stored).catch(asProblem);
  }

  private async open(name: string): Promise<Connections> {
    return this.opener.open({ [name]: await this.connections.get(name) });
  }
}

/** Hex keeps the order of the names, and is safe in a URL. */
function cursorOf(table: ListedTable): string {
  return Buffer.from(`${table.schema ?? ''}\0${table.name}`).toString('hex');
}

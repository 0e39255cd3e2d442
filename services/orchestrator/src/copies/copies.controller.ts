import { Body, Get, HttpCode, HttpStatus, Post, Query, Res } from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiBody,
  ApiCreatedResponse,
  ApiOkResponse,
  ApiOperation,
  type SchemaObject,
} from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Catalog, Copies, type CopyRecord, type Page, pageOf, type PageRequest } from '#metadata';
import { runnable, totalStructure, type WrittenMapping } from '#model';
import { ChangesNothing } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { isAfter, pageQuerySchema, pageSchema } from '../api/paging.js';
import { Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { checked } from '../api/schema.pipe.js';
import { whenClosed } from '../api/when-closed.js';
import { AuditSummary, listed, type Summarize } from '../audit/summaries.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { requireMapping } from '../mappings/mappings.service.js';
import { CopiesService } from './copies.service.js';
import {
  type CopyBody,
  type CopyCheck,
  copyCheckSchema,
  copyRequestSchema,
  copySchema,
  cutoverRequestSchema,
  cutoverSchema,
  type ListedCopy,
  listedCopySchema,
  type ServedCopy,
  type ServedCutover,
  type StartedCopy,
  startedCopySchema,
} from './copy-schemas.js';
import { Cutovers } from './cutovers.js';

@ApiController()
export class CopiesController {
  constructor(
    private readonly catalog: Catalog,
    private readonly records: Copies,
    private readonly copies: CopiesService,
    private readonly cutovers: Cutovers,
    private readonly opener: ConnectionOpener,
  ) {}

  @Post('drafts/copy')
  @ChangesNothing()
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Show what a copy would do, what is in its way and what it would not carry' })
  @ApiOkResponse({ standardSchema: copyCheckSchema })
  check(
    @Body({ schema: copyRequestSchema }) body: CopyBody,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<CopyCheck> {
    return this.copies.check(body, whenClosed(reply));
  }

  @Post('copies')
  @ApiOperation({ summary: 'Store the mapping that "millrace copy" would make, and start it' })
  @ApiCreatedResponse({ standardSchema: startedCopySchema })
  async start(
    @Body({ schema: copyRequestSchema }) body: CopyBody,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<StartedCopy> {
    const { replaced, ...started } = await this.copies.start(body, whenClosed(reply));
    const replacing = replaced.length > 0 ? `, to replace the rows of ${listed(replaced)}` : '';
    summarize(`started copy "${body.name}" from "${body.source}" to "${body.target}"${replacing}`);
    reply.header('Location', `/api/v1/runs/${started.runId}`);
    return started;
  }

  @Get('copies')
  @ApiOperation({ summary: 'List the copies by name, with their latest cutovers' })
  @ApiOkResponse({ standardSchema: pageSchema(listedCopySchema) })
  async list(@Query({ schema: pageQuerySchema }) { limit, after }: PageRequest): Promise<Page<ListedCopy>> {
    const remaining = (await this.records.list<ServedCutover>()).filter(({ mapping }) => isAfter(mapping, after));
    const { items, next } = pageOf(remaining, limit, ({ mapping }) => mapping);
    const stored = await this.catalog.read((view) => view.mappingsNamed(items.map(({ mapping }) => mapping)));
    const byName = new Map(stored.map((mapping) => [mapping.name, mapping]));
    return { items: items.map((record) => listedCopyOf(record, byName.get(record.mapping))), next };
  }

  @Get('copies/:name')
  @ApiOperation({ summary: 'Show a copy, with its latest cutover and what it has not carried' })
  @ApiOkResponse({ standardSchema: copySchema })
  async show(@ResourceName() name: string): Promise<ServedCopy> {
    const [record] = await this.records.list<ServedCutover>(name);
    if (!record) throw Problem.notFound('copy', name);
    const [mapping, configs] = await this.catalog.read(async (view) => {
      const found = await requireMapping(view, name);
      return [runnable(found), await view.connectionsOf(found)] as const;
    });
    const facts = this.opener.open(configs);
    const reported = totalStructure(await this.records.structureOf(name))?.notCarried ?? [];
    return {
      ...listedCopyOf(record, mapping),
      notCarried: [...reported, ...record.notCarried],
      canCutOver: facts.runsSql(mapping.target.connection) && !facts.isFolder(mapping.source.connection),
      hasSlot: record.cutOverAt === null && facts.readsSlot(mapping),
    };
  }

  @Post('mappings/:name/cutover')
  @HttpCode(HttpStatus.ACCEPTED)
  @ApiOperation({ summary: 'Begin to hand the target over to the application; GET /copies/{name} shows the result' })
  @ApiBody({ required: false, schema: z.toJSONSchema(cutoverRequestSchema, { target: 'openapi-3.0' }) as SchemaObject })
  @ApiAcceptedResponse({ standardSchema: cutoverSchema })
  async cutOver(
    @ResourceName() name: string,
    @Body() body: unknown,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<ServedCutover> {
    const { repair } = checked(cutoverRequestSchema, body ?? {});
    const cutover = await this.cutovers.begin(name, repair);
    summarize(`began a cutover of "${name}"${repair ? ', with a repair' : ''}`);
    reply.header('Location', `/api/v1/copies/${encodeURIComponent(name)}`);
    return cutover;
  }
}

function listedCopyOf(
  record: CopyRecord<ServedCutover>,
  mapping?: Pick<WrittenMapping, 'source' | 'target'>,
): ListedCopy {
  const { cutover, isCuttingOver, cutOverAt } = record;
  return {
    name: record.mapping,
    source: mapping?.source.connection ?? null,
    target: mapping?.target?.connection ?? null,
    cutOverAt: cutOverAt?.toISOString() ?? null,
    cutover: cutover?.status === 'running' && !isCuttingOver ? { ...cutover, status: 'interrupted' } : cutover,
  };
}

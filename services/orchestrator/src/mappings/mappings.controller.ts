import { Body, Delete, Get, HttpCode, HttpStatus, Post, Put, Query, Res } from '@nestjs/common';
import { ApiCreatedResponse, ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import type { Page, PageRequest } from '#metadata';
import { hideSecrets, mappingSchema, type Plans, plansSchema, type WrittenInput, type WrittenMapping } from '#model';
import { ChangesNothing } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { pageQuerySchema, pageSchema } from '../api/paging.js';
import { AcceptsPreconditions, preconditionsOf, withVersion } from '../api/preconditions.js';
import { requireSameName, ResourceName } from '../api/resource-name.js';
import { AuditSummary, type Summarize, summaryOfSave } from '../audit/summaries.js';
import { KeepsSecrets } from '../secrets/keeps-secrets.js';
import { RunOptionsBody, runOptionsIn } from '../api/run-options-body.js';
import { MappingsService } from './mappings.service.js';

@ApiController('mappings')
export class MappingsController {
  constructor(private readonly mappings: MappingsService) {}

  @Get()
  @ApiOperation({ summary: 'List mappings by name' })
  @ApiOkResponse({ standardSchema: pageSchema(mappingSchema) })
  async list(@Query({ schema: pageQuerySchema }) request: PageRequest): Promise<Page<WrittenMapping>> {
    const { items, next } = await this.mappings.page(request);
    return { items: items.map((mapping) => hideSecrets(mappingSchema, mapping)), next };
  }

  @Get(':name')
  @ApiOperation({ summary: 'Show a mapping, without the secrets of its masks' })
  @ApiOkResponse({ standardSchema: mappingSchema })
  async get(@ResourceName() name: string, @Res({ passthrough: true }) reply: FastifyReply): Promise<WrittenMapping> {
    return withVersion(reply, hideSecrets(mappingSchema, await this.mappings.get(name)));
  }

  @Put(':name')
  @ApiOperation({ summary: 'Create or replace a mapping' })
  @AcceptsPreconditions()
  @KeepsSecrets('mapping or workflow')
  @ApiOkResponse({ standardSchema: mappingSchema })
  @ApiCreatedResponse({ standardSchema: mappingSchema })
  async put(
    @ResourceName() name: string,
    @Body({ schema: mappingSchema }) body: WrittenInput,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<WrittenMapping> {
    requireSameName(body.name, name);
    const mapping = { name, ...body };
    const replaced = await this.mappings.put(mapping, preconditionsOf(reply));
    summarize(summaryOfSave('mapping', name, replaced, mapping));
    reply.status(replaced ? HttpStatus.OK : HttpStatus.CREATED);
    return withVersion(reply, hideSecrets(mappingSchema, mapping));
  }

  @Post(':name/plan')
  @ChangesNothing()
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Show what a run would do now, for each table of the mapping; changes nothing' })
  @RunOptionsBody()
  @ApiOkResponse({ standardSchema: plansSchema })
  async plan(@ResourceName() name: string, @Body() body: unknown): Promise<Plans> {
    return { items: await this.mappings.plan(name, runOptionsIn(body)) };
  }

  @Delete(':name')
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({
    summary: 'Delete a mapping and its replication slot; its runs, target table and any other watermark stay',
  })
  @ApiNoContentResponse()
  @AcceptsPreconditions()
  delete(@ResourceName() name: string, @Res({ passthrough: true }) reply: FastifyReply): Promise<void> {
    return this.mappings.delete(name, preconditionsOf(reply));
  }
}

import { Body, Delete, Get, HttpCode, HttpStatus, Put, Query, Res } from '@nestjs/common';
import { ApiCreatedResponse, ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import type { z } from 'zod';
import type { Page, PageRequest } from '#metadata';
import { hideSecrets, type Workflow, workflowSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { pageQuerySchema, pageSchema } from '../api/paging.js';
import { AcceptsPreconditions, preconditionsOf, withVersion } from '../api/preconditions.js';
import { requireSameName, ResourceName } from '../api/resource-name.js';
import { AuditSummary, type Summarize, summaryOfSave } from '../audit/summaries.js';
import { KeepsSecrets } from '../secrets/keeps-secrets.js';
import { WorkflowsService } from './workflows.service.js';

const bodySchema = workflowSchema.partial({ name: true });

type WorkflowBody = z.infer<typeof bodySchema>;

@ApiController('workflows')
export class WorkflowsController {
  constructor(private readonly workflows: WorkflowsService) {}

  @Get()
  @ApiOperation({ summary: 'List workflows by name' })
  @ApiOkResponse({ standardSchema: pageSchema(workflowSchema) })
  async list(@Query({ schema: pageQuerySchema }) request: PageRequest): Promise<Page<Workflow>> {
    const { items, next } = await this.workflows.page(request);
    return { items: items.map((workflow) => hideSecrets(workflowSchema, workflow)), next };
  }

  @Get(':name')
  @ApiOperation({ summary: 'Show a workflow' })
  @ApiOkResponse({ standardSchema: workflowSchema })
  async get(@ResourceName() name: string, @Res({ passthrough: true }) reply: FastifyReply): Promise<Workflow> {
    return withVersion(reply, hideSecrets(workflowSchema, await this.workflows.get(name)));
  }

  @Put(':name')
  @ApiOperation({ summary: 'Create or replace a workflow' })
  @AcceptsPreconditions()
  @KeepsSecrets('mapping or workflow')
  @ApiOkResponse({ standardSchema: workflowSchema })
  @ApiCreatedResponse({ standardSchema: workflowSchema })
  async put(
    @ResourceName() name: string,
    @Body({ schema: bodySchema }) body: WorkflowBody,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<Workflow> {
    requireSameName(body.name, name);
    const workflow = { name, ...body };
    const replaced = await this.workflows.put(workflow, preconditionsOf(reply));
    summarize(summaryOfSave('workflow', name, replaced, workflow));
    reply.status(replaced ? HttpStatus.OK : HttpStatus.CREATED);
    return withVersion(reply, hideSecrets(workflowSchema, workflow));
  }

  @Delete(':name')
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({ summary: 'Delete a workflow; its mappings and runs stay' })
  @ApiNoContentResponse()
  @AcceptsPreconditions()
  delete(@ResourceName() name: string, @Res({ passthrough: true }) reply: FastifyReply): Promise<void> {
    return this.workflows.delete(name, preconditionsOf(reply));
  }
}

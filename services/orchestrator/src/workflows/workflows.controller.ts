import { Body, Delete, Get, HttpCode, HttpStatus, Put, Query, Res } from '@nestjs/common';
import { ApiCreatedResponse, ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import type { z } from 'zod';
import type { Page, PageRequest } from '#metadata';
import { type Workflow, workflowSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { AcceptsIfNoneMatch, isCreateOnly } from '../api/create-only.js';
import { pageQuerySchema, pageSchema } from '../api/paging.js';
import { requireSameName, ResourceName } from '../api/resource-name.js';
import { WorkflowsService } from './workflows.service.js';

const bodySchema = workflowSchema.partial({ name: true });

type WorkflowBody = z.infer<typeof bodySchema>;

@ApiController('workflows')
export class WorkflowsController {
  constructor(private readonly workflows: WorkflowsService) {}

  @Get()
  @ApiOperation({ summary: 'List workflows by name' })
  @ApiOkResponse({ standardSchema: pageSchema(workflowSchema) })
  list(@Query({ schema: pageQuerySchema }) request: PageRequest): Promise<Page<Workflow>> {
    return this.workflows.page(request);
  }

  @Get(':name')
  @ApiOperation({ summary: 'Show a workflow' })
  @ApiOkResponse({ standardSchema: workflowSchema })
  get(@ResourceName() name: string): Promise<Workflow> {
    return this.workflows.get(name);
  }

  @Put(':name')
  @ApiOperation({ summary: 'Create or replace a workflow' })
  @AcceptsIfNoneMatch()
  @ApiOkResponse({ standardSchema: workflowSchema })
  @ApiCreatedResponse({ standardSchema: workflowSchema })
  async put(
    @ResourceName() name: string,
    @Body({ schema: bodySchema }) body: WorkflowBody,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Workflow> {
    requireSameName(body.name, name);
    const workflow = { name, ...body };
    const { created } = await this.workflows.put(workflow, isCreateOnly(reply));
    reply.status(created ? HttpStatus.CREATED : HttpStatus.OK);
    return workflow;
  }

  @Delete(':name')
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({ summary: 'Delete a workflow; its mappings and runs stay' })
  @ApiNoContentResponse()
  delete(@ResourceName() name: string): Promise<void> {
    return this.workflows.delete(name);
  }
}

import { Body, Delete, Get, HttpCode, HttpStatus, Post, Put, Query, Res } from '@nestjs/common';
import { ApiCreatedResponse, ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import type { Page } from '#metadata';
import { ChangesNothing } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { pageSchema } from '../api/paging.js';
import { AcceptsPreconditions, preconditionsOf, withVersion } from '../api/preconditions.js';
import { requireSameName, ResourceName } from '../api/resource-name.js';
import { AuditSummary, type Summarize, summaryOfSave } from '../audit/summaries.js';
import { KeepsSecrets } from '../secrets/keeps-secrets.js';
import {
  type ConnectionBody,
  connectionBodySchema,
  type ConnectionListQuery,
  connectionListQuerySchema,
  type ConnectionTest,
  connectionTestSchema,
} from './connection-schemas.js';
import { ConnectionsService } from './connections.service.js';

@ApiController('connections')
export class ConnectionsController {
  constructor(private readonly connections: ConnectionsService) {}

  @Get()
  @ApiOperation({ summary: 'List connections by name' })
  @ApiOkResponse({ standardSchema: pageSchema(connectionBodySchema) })
  async list(
    @Query({ schema: connectionListQuerySchema }) request: ConnectionListQuery,
  ): Promise<Page<ConnectionBody>> {
    const { items, next } = await this.connections.page(request);
    return { items: items.map((item) => this.connections.shown(item)), next };
  }

  @Get(':name')
  @ApiOperation({ summary: 'Show a connection, without its secrets' })
  @ApiOkResponse({ standardSchema: connectionBodySchema })
  async get(@ResourceName() name: string, @Res({ passthrough: true }) reply: FastifyReply): Promise<ConnectionBody> {
    return withVersion(reply, this.connections.shown({ name, connection: await this.connections.get(name) }));
  }

  @Put(':name')
  @ApiOperation({ summary: 'Create or replace a connection' })
  @AcceptsPreconditions()
  @KeepsSecrets('connection')
  @ApiOkResponse({ standardSchema: connectionBodySchema })
  @ApiCreatedResponse({ standardSchema: connectionBodySchema })
  async put(
    @ResourceName() name: string,
    @Body({ schema: connectionBodySchema }) { name: nameInBody, ...connection }: ConnectionBody,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<ConnectionBody> {
    requireSameName(nameInBody, name);
    const replaced = await this.connections.put(name, connection, preconditionsOf(reply));
    summarize(summaryOfSave('connection', name, replaced, connection));
    reply.status(replaced ? HttpStatus.OK : HttpStatus.CREATED);
    return withVersion(reply, this.connections.shown({ name, connection }));
  }

  @Delete(':name')
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({ summary: 'Delete a connection that is neither locked nor in use' })
  @ApiNoContentResponse()
  @AcceptsPreconditions()
  delete(@ResourceName() name: string, @Res({ passthrough: true }) reply: FastifyReply): Promise<void> {
    return this.connections.delete(name, preconditionsOf(reply));
  }

  @Put(':name/lock')
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({ summary: 'Lock a connection against edits and deletion' })
  @ApiNoContentResponse()
  lock(@ResourceName() name: string): Promise<void> {
    return this.connections.setLocked(name, true);
  }

  @Delete(':name/lock')
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({ summary: 'Unlock a connection' })
  @ApiNoContentResponse()
  unlock(@ResourceName() name: string): Promise<void> {
    return this.connections.setLocked(name, false);
  }

  @Post(':name/test')
  @ChangesNothing()
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Try a connection from the orchestrator' })
  @ApiOkResponse({ standardSchema: connectionTestSchema })
  test(@ResourceName() name: string): Promise<ConnectionTest> {
    return this.connections.test(name);
  }
}

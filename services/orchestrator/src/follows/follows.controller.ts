import { Get, HttpCode, HttpStatus, Post, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { type Page, pageOf, type PageRequest } from '#metadata';
import { type ServedFollow, servedFollowSchema } from '#model';
import { Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { isAfter, pageQuerySchema, pageSchema } from '../api/paging.js';
import { ResourceName } from '../api/resource-name.js';
import { FollowsService } from './follows.service.js';

@ApiController()
export class FollowsController {
  constructor(private readonly follows: FollowsService) {}

  @Get('follows')
  @ApiOperation({ summary: 'List the followed mappings by name, with their state and lag' })
  @ApiOkResponse({ standardSchema: pageSchema(servedFollowSchema) })
  async list(@Query({ schema: pageQuerySchema }) { limit, after }: PageRequest): Promise<Page<ServedFollow>> {
    const remaining = (await this.follows.list()).filter(({ mapping }) => isAfter(mapping, after));
    return pageOf(remaining, limit, ({ mapping }) => mapping);
  }

  @Get('mappings/:name/follow')
  @ApiOperation({ summary: 'Show the state and the lag of a followed mapping' })
  @ApiOkResponse({ standardSchema: servedFollowSchema })
  show(@ResourceName() name: string): Promise<ServedFollow> {
    return this.follows.get(name);
  }

  @Post('mappings/:name/pause')
  @Needs('operator')
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Stop following a mapping until it is resumed; its slot keeps the log meanwhile' })
  @ApiOkResponse({ standardSchema: servedFollowSchema })
  pause(@ResourceName() name: string): Promise<ServedFollow> {
    return this.follows.pause(name);
  }

  @Post('mappings/:name/resume')
  @Needs('operator')
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Go on following a paused mapping' })
  @ApiOkResponse({ standardSchema: servedFollowSchema })
  resume(@ResourceName() name: string): Promise<ServedFollow> {
    return this.follows.resume(name);
  }
}

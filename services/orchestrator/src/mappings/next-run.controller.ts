import { Body, Delete, Get, HttpCode, HttpStatus, Put } from '@nestjs/common';
import { ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { type NextRunOptions, NextRuns } from '#metadata';
import { runOptionsSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { AuditSummary, type Summarize, summaryOfOptions } from '../audit/summaries.js';
import { FollowsService } from '../follows/follows.service.js';
import { MappingsService } from './mappings.service.js';

const nextRunSchema = runOptionsSchema.omit({ range: true });
const NOTHING_HELD = { truncateTarget: false, recreateTarget: false };

@ApiController('mappings/:name/next-run')
export class NextRunController {
  constructor(
    private readonly mappings: MappingsService,
    private readonly follows: FollowsService,
    private readonly nextRuns: NextRuns,
  ) {}

  @Get()
  @ApiOperation({ summary: "Show what is held for the mapping's next run" })
  @ApiOkResponse({ standardSchema: nextRunSchema })
  async show(@ResourceName() name: string): Promise<NextRunOptions> {
    await this.mappings.requireOneTable(name);
    return { ...NOTHING_HELD, ...(await this.nextRuns.find(name)) };
  }

  @Put()
  @ApiOperation({ summary: 'Hold truncateTarget or recreateTarget until a run succeeds with it' })
  @ApiOkResponse({ standardSchema: nextRunSchema })
  async hold(
    @ResourceName() name: string,
    @Body({ schema: nextRunSchema }) body: NextRunOptions,
    @AuditSummary() summarize: Summarize,
  ): Promise<NextRunOptions> {
    const { written } = await this.mappings.resolveTable(name, body);
    const options = { ...NOTHING_HELD, ...body };
    const holdsAny = Object.values(options).includes(true);
    if (holdsAny && (await this.follows.findOwner(name))) {
      throw Problem.conflict(
        `mapping "${written}" is followed, and so has no next run; pause it, start a run with this option, and resume it`,
      );
    }
    await (holdsAny ? this.nextRuns.hold(name, written, options) : this.nextRuns.clear(name));
    summarize(`set the next run of "${name}"${summaryOfOptions([{ mapping: name, options }]) || ' to load as usual'}`);
    return options;
  }

  @Delete()
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({ summary: 'Hold nothing for the next run' })
  @ApiNoContentResponse()
  async clear(@ResourceName() name: string): Promise<void> {
    await this.mappings.requireOneTable(name);
    await this.nextRuns.clear(name);
  }
}

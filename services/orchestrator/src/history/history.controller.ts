import { Get, Inject, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { History } from '#metadata';
import { runSchema, runVerificationSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { ResourceName } from '../api/resource-name.js';
import { SlotLag } from '../coordination/slot-lag.js';
import { MappingsService } from '../mappings/mappings.service.js';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';
import { secondsBetweenSamples } from './follow-sampler.js';

const MOST_RUNS = 60;
const MOST_POINTS = 120;
const PERIOD_SECONDS = { minutes: 600, hour: 3600, day: 86_400 };

const historySchema = z.object({
  runs: z
    .array(runSchema.pick({ id: true, status: true, rows: true, startedAt: true, finishedAt: true }))
    .describe(`The last ${MOST_RUNS} that have ended, oldest first`),
  comparison: z
    .object({
      result: runVerificationSchema.shape.result,
      differingRows: z.number().describe('Before any repair'),
      finishedAt: z.string(),
    })
    .nullable()
    .describe('The latest of the whole mapping: scheduled, asked for, or part of a cutover'),
});

const followQuerySchema = z.strictObject({
  period: z.enum(['minutes', 'hour', 'day']).default('hour').describe('"minutes" is the last ten'),
});

const followHistorySchema = z.object({
  from: z.string(),
  to: z.string(),
  stepSeconds: z.number(),
  points: z
    .array(z.object({ at: z.string(), lagSeconds: z.number(), changesPerSecond: z.number() }))
    .describe('The greatest lag and the mean rate of each step. A step in which no orchestrator ran is missing'),
  slotBytes: z.number().nullable().describe('The log that the source keeps for its slot now. Null if it has none'),
});

@ApiController('mappings/:name')
export class HistoryController {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly history: History,
    private readonly mappings: MappingsService,
    private readonly slotLag: SlotLag,
  ) {}

  @Get('history')
  @ApiOperation({ summary: "Show the rows and times of a mapping's latest runs, and its latest comparison" })
  @ApiOkResponse({ standardSchema: historySchema })
  async runs(@ResourceName() name: string): Promise<z.infer<typeof historySchema>> {
    await this.mappings.get(name);
    const runs = await this.history.runs(name, MOST_RUNS);
    const comparison = await this.history.lastComparison(name);
    return {
      runs: runs.map(({ id, status, rows, startedAt, finishedAt }) => ({ id, status, rows, startedAt, finishedAt })),
      comparison: comparison && { ...comparison, finishedAt: comparison.finishedAt.toISOString() },
    };
  }

  @Get('follow/history')
  @ApiOperation({ summary: "Show a followed mapping's lag and changes a second over time, and the size of its slot" })
  @ApiOkResponse({ standardSchema: followHistorySchema })
  async follow(
    @ResourceName() name: string,
    @Query({ schema: followQuerySchema }) { period }: z.infer<typeof followQuerySchema>,
  ): Promise<z.infer<typeof followHistorySchema>> {
    await this.mappings.get(name);
    const seconds = PERIOD_SECONDS[period];
    const stepSeconds = Math.max(seconds / MOST_POINTS, secondsBetweenSamples(this.settings));
    const points = await this.history.follow(name, seconds, stepSeconds);
    const now = Date.now();
    return {
      from: new Date(now - seconds * 1000).toISOString(),
      to: new Date(now).toISOString(),
      stepSeconds,
      points: points.map((point) => ({ ...point, at: point.at.toISOString() })),
      slotBytes: (await this.slotLag.bytesByMapping()).get(name) ?? null,
    };
  }
}

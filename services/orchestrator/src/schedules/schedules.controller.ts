import { applyDecorators, Get, HttpCode, HttpStatus, Post, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { type Page, type PageRequest, Schedules, type StoredSchedule } from '#metadata';
import { Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { pageQuerySchema, pageSchema } from '../api/paging.js';
import { Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';

const listedSchema = z.object({
  name: z.string(),
  kind: z.enum(['mapping', 'workflow', 'verify']).describe('With verify, it is that of comparing the mapping'),
  cron: z.string(),
  timeZone: z.string(),
  dueAt: z.string().describe('In the past while an unfinished run or a pause is in its way'),
  paused: z.boolean(),
});

const kindSchema = z.strictObject({
  kind: listedSchema.shape.kind.optional().describe("With verify, it is the schedule of the mapping's comparison"),
});

type KindQuery = z.infer<typeof kindSchema>;

function Steers(verb: string, summary: string): MethodDecorator {
  return applyDecorators(
    Post(`:name/${verb}`),
    Needs('operator'),
    HttpCode(HttpStatus.OK),
    ApiOperation({ summary }),
    ApiOkResponse({ standardSchema: listedSchema }),
  );
}

@ApiController('schedules')
export class SchedulesController {
  constructor(private readonly schedules: Schedules) {}

  @Get()
  @ApiOperation({ summary: 'List the schedules of mappings and workflows, and when each is due' })
  @ApiOkResponse({ standardSchema: pageSchema(listedSchema) })
  list(@Query({ schema: pageQuerySchema }) request: PageRequest): Promise<Page<StoredSchedule>> {
    return this.schedules.page(request);
  }

  @Steers('pause', 'Start no run by this schedule until it is resumed')
  pause(@ResourceName() name: string, @Query({ schema: kindSchema }) query: KindQuery): Promise<StoredSchedule> {
    return this.setPaused(name, query, true);
  }

  @Steers('resume', 'Go on with a paused schedule, from its next time')
  resume(@ResourceName() name: string, @Query({ schema: kindSchema }) query: KindQuery): Promise<StoredSchedule> {
    return this.setPaused(name, query, false);
  }

  private async setPaused(name: string, { kind }: KindQuery, paused: boolean): Promise<StoredSchedule> {
    const schedule = await this.schedules.setPaused(name, kind === 'verify', paused);
    if (!schedule) throw Problem.notFound('schedule of', name);
    return schedule;
  }
}

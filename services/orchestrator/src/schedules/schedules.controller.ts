import { Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { type Page, type PageRequest, Schedules, type StoredSchedule } from '#metadata';
import { ApiController } from '../api/api-controller.js';
import { pageQuerySchema, pageSchema } from '../api/paging.js';

const listedSchema = z.object({
  name: z.string(),
  kind: z.enum(['mapping', 'workflow', 'verify']).describe('With verify, it is that of comparing the mapping'),
  cron: z.string(),
  timeZone: z.string(),
  dueAt: z.string().describe('In the past while an unfinished run or a pause is in its way'),
});

@ApiController('schedules')
export class SchedulesController {
  constructor(private readonly schedules: Schedules) {}

  @Get()
  @ApiOperation({ summary: 'List the schedules of mappings and workflows, and when each is due' })
  @ApiOkResponse({ standardSchema: pageSchema(listedSchema) })
  list(@Query({ schema: pageQuerySchema }) request: PageRequest): Promise<Page<StoredSchedule>> {
    return this.schedules.page(request);
  }
}

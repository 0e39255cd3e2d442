import { Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { Catalog, NextRuns } from '#metadata';
import { resourceNameSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { type RunsWithOptions, runsWithOptionsSchema } from '../runs/run-schemas.js';

const querySchema = z.strictObject({
  of: resourceNameSchema.optional().describe('Only what a run of this mapping, wildcard or workflow would use'),
});

@ApiController('next-runs')
export class NextRunsController {
  constructor(
    private readonly catalog: Catalog,
    private readonly nextRuns: NextRuns,
  ) {}

  @Get()
  @ApiOperation({ summary: 'List the mappings and tables whose next run will empty or recreate its target' })
  @ApiOkResponse({ standardSchema: runsWithOptionsSchema })
  async list(@Query({ schema: querySchema }) { of }: z.infer<typeof querySchema>): Promise<RunsWithOptions> {
    const workflow = of === undefined ? null : await this.catalog.read((view) => view.workflow(of));
    const names = workflow?.mappings.map(({ name }) => name) ?? [of];
    const held = (await this.nextRuns.all()).filter(
      ({ mapping, written }) => of === undefined || names.includes(mapping) || names.includes(written),
    );
    return { items: held.map(({ mapping, options }) => ({ mapping, options })) };
  }
}

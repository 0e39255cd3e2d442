import { Body, Delete, Get, HttpCode, HttpStatus, Post } from '@nestjs/common';
import { ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { renameState, resetNamed, StateSurvey } from '#engine';
import { Copies, Freshness } from '#metadata';
import { resourceNameSchema, type StateList, stateListSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { asProblem, Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { AuditSummary, type Summarize } from '../audit/summaries.js';
import { FollowsService } from '../follows/follows.service.js';
import { MappingsService } from './mappings.service.js';
import { StoredProject } from './stored-project.js';

const renameSchema = z.strictObject({ to: resourceNameSchema });
const renamedSchema = z.object({
  items: z.array(
    z.object({
      from: z.string(),
      to: z.string(),
      connection: z.string(),
      table: z.string(),
      watermark: z.string().nullable(),
    }),
  ),
});

/** Routes that address state and slots by name, even if the server has no such mapping. */
@ApiController('state')
export class StatesController {
  constructor(
    private readonly mappings: MappingsService,
    private readonly follows: FollowsService,
    private readonly project: StoredProject,
    private readonly freshness: Freshness,
    private readonly copies: Copies,
  ) {}

  @Get()
  @ApiOperation({ summary: 'List the state in every target and the slots in every source, also those with no mapping' })
  @ApiOkResponse({ standardSchema: stateListSchema })
  async list(): Promise<StateList> {
    const { mappings, connections } = await this.project.read();
    return (await StateSurvey.of(mappings, connections)).list;
  }

  @Post(':name/rename')
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Give the state and the slot of a mapping or wildcard to its new name' })
  @ApiOkResponse({ standardSchema: renamedSchema })
  async rename(
    @ResourceName() name: string,
    @Body({ schema: renameSchema }) { to }: z.infer<typeof renameSchema>,
    @AuditSummary() summarize: Summarize,
  ): Promise<z.infer<typeof renamedSchema>> {
    for (const one of [name, to]) await this.mappings.requireIdle(one, true);
    // The old name would otherwise be followed again at once, with no state and so with a first load.
    const owner = await this.follows.findOwner(name);
    if (owner && !owner.paused) throw Problem.conflict(`mapping "${owner.mapping}" is followed; pause it first`);
    const { mappings, connections } = await this.project.read();
    const items = await this.follows.whileStopped([name, to], () =>
      renameState(mappings, connections, name, to).catch(asProblem),
    );
    for (const moved of items) {
      await this.freshness.moveWatermark(moved.from, null);
      await this.freshness.moveWatermark(moved.to, moved.watermark);
    }
    this.project.forget();
    summarize(`gave the state of "${name}" to "${to}"`);
    return { items };
  }

  @Delete(':name')
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({
    summary: 'Reset the state of a mapping or wildcard and drop its slot, or drop the slot of this name',
  })
  @ApiNoContentResponse()
  async reset(@ResourceName() name: string): Promise<void> {
    await this.mappings.requireIdle(name, true);
    const { mappings, connections } = await this.project.read();
    await this.follows.whileStopped([name], () => resetNamed(mappings, connections, name).catch(asProblem));
    await this.freshness.moveWatermark(name, null);
    await this.copies.forgetCutover(name);
    this.project.forget();
  }
}

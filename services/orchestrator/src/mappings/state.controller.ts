import { Body, Delete, Get, HttpCode, HttpStatus, Put } from '@nestjs/common';
import { ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { type Connections, resetWatermark, setWatermark, showWatermark } from '#engine';
import { Copies, Freshness } from '#metadata';
import { cursorValueSchema, type Mapping, MillraceError } from '#model';
import { ApiController } from '../api/api-controller.js';
import { Problem } from '../api/problem.js';
import { requireSameName, ResourceName } from '../api/resource-name.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { FollowsService } from '../follows/follows.service.js';
import { MappingsService } from './mappings.service.js';

const stateSchema = z.object({ mapping: z.string(), watermark: z.string().nullable() });
const changeSchema = z.strictObject({ mapping: z.string().optional(), watermark: cursorValueSchema });

type State = z.infer<typeof stateSchema>;
type Change = z.infer<typeof changeSchema>;

/** The watermark is in the target, which these routes open from the orchestrator. */
@ApiController('mappings/:name/state')
export class StateController {
  constructor(
    private readonly mappings: MappingsService,
    private readonly follows: FollowsService,
    private readonly freshness: Freshness,
    private readonly copies: Copies,
    private readonly opener: ConnectionOpener,
  ) {}

  @Get()
  @ApiOperation({ summary: "Show a mapping's watermark" })
  @ApiOkResponse({ standardSchema: stateSchema })
  async show(@ResourceName() name: string): Promise<State> {
    return { mapping: name, watermark: await this.inTarget(name, showWatermark) };
  }

  @Put()
  @ApiOperation({ summary: 'Make the next run go on from a value of the cursor' })
  @ApiOkResponse({ standardSchema: stateSchema })
  async set(@ResourceName() name: string, @Body({ schema: changeSchema }) change: Change): Promise<State> {
    requireSameName(change.mapping, name, 'mapping');
    await this.mappings.requireIdle(name);
    const watermark = await this.follows.whileStopped([name], () =>
      this.inTarget(name, (...of) => setWatermark(...of, change.watermark)),
    );
    await this.freshness.moveWatermark(name, watermark);
    return { mapping: name, watermark };
  }

  @Delete()
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({ summary: 'Make the next run read everything; the target keeps its rows' })
  @ApiNoContentResponse()
  async reset(@ResourceName() name: string): Promise<void> {
    await this.mappings.requireIdle(name);
    await this.follows.whileStopped([name], () => this.inTarget(name, resetWatermark));
    await this.freshness.moveWatermark(name, null);
    await this.copies.forgetCutover(name);
  }

  private async inTarget<T>(name: string, act: (mapping: Mapping, connections: Connections) => Promise<T>): Promise<T> {
    const { mapping, connections } = await this.mappings.resolveTable(name);
    return act(mapping, this.opener.open(connections)).catch((thrown: unknown) => {
      const { code, message } = MillraceError.from(thrown);
      throw code === 'bad_value' ? Problem.invalid([{ path: ['watermark'], message }]) : Problem.ofConnection(thrown);
    });
  }
}

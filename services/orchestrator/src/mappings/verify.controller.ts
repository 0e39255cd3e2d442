import { Body, HttpCode, HttpStatus, Inject, Post, Res } from '@nestjs/common';
import { ApiBody, ApiOkResponse, ApiOperation, type SchemaObject } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { verifyMapping } from '#engine';
import { History } from '#metadata';
import { type ConnectorRegistry, type Verification, verificationSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { ResourceName } from '../api/resource-name.js';
import { checked } from '../api/schema.pipe.js';
import { whenClosed } from '../api/when-closed.js';
import { AuditSummary, type Summarize } from '../audit/summaries.js';
import { CONNECTORS } from '../tokens.js';
import { FollowsService } from '../follows/follows.service.js';
import { MappingsService } from './mappings.service.js';

const requestSchema = z.strictObject({ repair: z.boolean().optional() });
const replySchema = z.object({ items: z.array(verificationSchema) });

@ApiController('mappings')
export class VerifyController {
  constructor(
    private readonly mappings: MappingsService,
    private readonly follows: FollowsService,
    private readonly history: History,
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
  ) {}

  @Post(':name/verify')
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Compare source and target, for each table of the mapping; with repair, mend what differs' })
  @ApiBody({ required: false, schema: z.toJSONSchema(requestSchema, { target: 'openapi-3.0' }) as SchemaObject })
  @ApiOkResponse({ standardSchema: replySchema })
  async verify(
    @ResourceName() name: string,
    @Body() body: unknown,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<z.infer<typeof replySchema>> {
    const { repair } = checked(requestSchema, body ?? {});
    summarize(`asked to ${repair ? 'repair' : 'compare'} the target of "${name}"`);
    if (repair) await this.mappings.requireNoCutover(name);
    const clientLeft = whenClosed(reply);
    const { mappings, connections } = await this.mappings.resolve(name);
    const options = { connectors: this.connectors, repair, cancel: clientLeft };
    const verifyAll = async (): Promise<Verification[]> => {
      const items: Verification[] = [];
      for (const mapping of mappings) items.push(await verifyMapping({ mapping, connections }, options));
      return items;
    };
    const items = await this.follows.whileStopped(repair ? [name] : [], verifyAll);
    if (!clientLeft.aborted) await this.history.recordComparison(name, items);
    return { items };
  }
}

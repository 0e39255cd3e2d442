import { PassThrough } from 'node:stream';
import { Get, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProduces } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { readRejects, REJECT_FIELDS, type RejectedRow } from '#engine';
import { spreadsheetLine } from '#model';
import { Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { pageQuerySchema } from '../api/paging.js';
import { asProblem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { MappingsService } from './mappings.service.js';

const exportQuerySchema = z.strictObject({ run: z.uuid().optional().describe('Only the rows that this run rejected') });
const listQuerySchema = exportQuerySchema.extend({ limit: pageQuerySchema.shape.limit });
const listSchema = z.object({
  items: z.array(z.object(Object.fromEntries(REJECT_FIELDS.map((field) => [field, z.string().nullable()])))),
  more: z.boolean().describe('Whether there are more than these, which rejects.csv has'),
});

type Consumer = (rows: RejectedRow[]) => Promise<void>;

/** Rejected rows are in the target, which these routes open from the orchestrator. */
@ApiController('mappings/:name')
@Needs('operator')
export class RejectsController {
  constructor(
    private readonly mappings: MappingsService,
    private readonly opener: ConnectionOpener,
  ) {}

  @Get('rejects')
  @ApiOperation({ summary: "Show a mapping's newest rejected rows" })
  @ApiOkResponse({ standardSchema: listSchema })
  async list(
    @ResourceName() name: string,
    @Query({ schema: listQuerySchema }) { run, limit }: z.infer<typeof listQuerySchema>,
  ): Promise<z.infer<typeof listSchema>> {
    const found: RejectedRow[] = [];
    await this.read(name, run, limit + 1, (rows) => Promise.resolve(void found.push(...rows)));
    return { items: found.slice(0, limit), more: found.length > limit };
  }

  @Get('rejects.csv')
  @ApiOperation({ summary: "Export a mapping's rejected rows, as CSV in which no text acts as a formula" })
  @ApiProduces('text/csv')
  @ApiOkResponse({ schema: { type: 'string' } })
  async export(
    @ResourceName() name: string,
    @Query({ schema: exportQuerySchema }) { run }: z.infer<typeof exportQuerySchema>,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const csv = new PassThrough();
    const write = (text: string): Promise<void> =>
      new Promise((resolve, reject) => csv.write(text, (error) => (error ? reject(error) : resolve())));
    const closed = new Promise<void>((resolve) => csv.once('close', resolve));
    let hasBegun = false;
    // The reply begins only when there is something to send, so that an early error can still set the HTTP status.
    const begin = (): void => {
      if (hasBegun) return;
      hasBegun = true;
      csv.write(`${REJECT_FIELDS.join(',')}\n`);
      reply.type('text/csv; charset=utf-8').header('Content-Disposition', 'attachment; filename="rejects.csv"');
      reply.send(csv);
    };
    try {
      await this.read(name, run, undefined, (rows) => {
        begin();
        const lines = rows.map((row) => spreadsheetLine(REJECT_FIELDS.map((field) => row[field])));
        // A write that waits for a client who has left never ends. The next one fails, which stops the read.
        return Promise.race([write(lines.join('')), closed]);
      });
      begin();
      csv.end();
    } catch (error) {
      if (!hasBegun) throw error;
      // Once the reply has begun, breaking the connection is the only way to tell the client that the file is
      // incomplete.
      reply.raw.destroy();
    }
  }

  private async read(
    name: string,
    run: string | undefined,
    limit: number | undefined,
    consume: Consumer,
  ): Promise<void> {
    const { mapping, connections } = await this.mappings.resolveTable(name);
    await readRejects(mapping, this.opener.open(connections), limit, consume, run).catch(asProblem);
  }
}

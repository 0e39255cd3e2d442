import { randomUUID } from 'node:crypto';
import { Body, HttpCode, HttpStatus, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { notifySchema, resourceNameSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { Problem } from '../api/problem.js';
import { KeepsSecrets } from '../secrets/keeps-secrets.js';
import { NoticeSender } from './notice-sender.js';

const MOST_RECEIVERS = 20;

const bodySchema = z.strictObject({
  name: resourceNameSchema.describe('A mapping or a workflow'),
  notify: notifySchema.max(MOST_RECEIVERS).optional().describe('Receivers to try in place of its stored ones'),
});

const resultsSchema = z.object({
  results: z.array(z.object({ error: z.string().nullable() })).describe('One for each receiver, in their order'),
});

@ApiController('notices')
export class NoticesController {
  constructor(private readonly sender: NoticeSender) {}

  @Post('test')
  @KeepsSecrets('mapping or workflow')
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Send a test notice to the receivers of a mapping or a workflow' })
  @ApiOkResponse({ standardSchema: resultsSchema })
  async test(
    @Body({ schema: bodySchema }) { name, notify }: z.infer<typeof bodySchema>,
  ): Promise<z.infer<typeof resultsSchema>> {
    const receivers = notify ?? (await this.sender.receiversOf(name));
    if (!receivers) throw Problem.notFound('mapping', name);
    const { sendNotice } = await import('#kits/notices/send-notice');
    const faults = receivers.map((receiver) => sendNotice(receiver, { id: randomUUID(), event: 'test', name }));
    return { results: (await Promise.all(faults)).map((fault) => ({ error: fault?.reason ?? null })) };
  }
}

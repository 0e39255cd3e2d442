import { Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { type AuditEntry, AuditLog, type Page } from '#metadata';
import { resourceNameSchema } from '#model';
import { Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { pageQuerySchema, pageSchema } from '../api/paging.js';

const querySchema = pageQuerySchema.extend({
  after: z
    .string()
    .regex(/^\d{1,18}$/, 'must be the "next" of the page before')
    .optional(),
  actor: resourceNameSchema.optional(),
});

const entrySchema = z.object({
  id: z.string(),
  at: z.iso.datetime(),
  actor: z.string().describe('The name of the token'),
  address: z.string(),
  method: z.string(),
  path: z.string(),
  status: z.int().nullable().describe('Null until the reply is sent'),
  location: z.string().nullable().describe('The run or token that the request made'),
  summary: z.string().nullable().describe('What it did, where the path does not say. It holds no value of a setting'),
});

@ApiController('audit')
@Needs('admin')
export class AuditController {
  constructor(private readonly log: AuditLog) {}

  @Get()
  @ApiOperation({ summary: 'List requests for changes, newest first' })
  @ApiOkResponse({ standardSchema: pageSchema(entrySchema) })
  list(@Query({ schema: querySchema }) query: z.infer<typeof querySchema>): Promise<Page<AuditEntry>> {
    return this.log.page(query);
  }
}

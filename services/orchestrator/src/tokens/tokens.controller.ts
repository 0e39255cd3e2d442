import { Body, Delete, Get, HttpCode, HttpStatus, Param, Post, Query, Res } from '@nestjs/common';
import { ApiCreatedResponse, ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { ApiTokens, type Caller, type Page, type PageRequest, TOKEN_ROLES, type TokenRecord } from '#metadata';
import { CurrentCaller, Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { pageQuerySchema, pageSchema } from '../api/paging.js';
import { Problem } from '../api/problem.js';
import { AuditSummary, type Summarize } from '../audit/summaries.js';

const nameSchema = z
  .string()
  .regex(
    /^[a-z\d][a-z\d._@-]{0,63}$/,
    'must be 1 to 64 small letters, digits or . _ @ -, and begin with a letter or digit',
  );
const callerSchema = z.object({ name: z.string(), role: z.enum(TOKEN_ROLES) });
const requestSchema = z.strictObject({
  ...callerSchema.shape,
  name: nameSchema,
  expiresAt: z.iso
    .datetime({ offset: true, error: 'must be a time such as 2030-01-31T00:00:00Z' })
    .refine((at) => !(Date.parse(at) <= Date.now()), 'must be in the future')
    .optional()
    .describe('By default it never expires'),
});
const recordSchema = callerSchema.extend({
  createdAt: z.iso.datetime(),
  revokedAt: z.iso.datetime().nullable(),
  expiresAt: z.iso.datetime().optional(),
});

@ApiController()
export class TokensController {
  constructor(private readonly tokens: ApiTokens) {}

  @Get('whoami')
  @ApiOperation({ summary: "Show the name and role of the caller's token" })
  @ApiOkResponse({ standardSchema: callerSchema })
  whoami(@CurrentCaller() caller: Caller): Caller {
    return caller;
  }

  @Get('tokens')
  @Needs('admin')
  @ApiOperation({ summary: 'List tokens by name, revoked ones too' })
  @ApiOkResponse({ standardSchema: pageSchema(recordSchema) })
  list(@Query({ schema: pageQuerySchema }) request: PageRequest): Promise<Page<TokenRecord>> {
    return this.tokens.page(request);
  }

  @Post('tokens')
  @ApiOperation({ summary: 'Make a token, which only this reply shows' })
  @ApiCreatedResponse({ standardSchema: recordSchema.extend({ token: z.string() }) })
  async create(
    @Body({ schema: requestSchema }) { expiresAt, ...requested }: z.infer<typeof requestSchema>,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<TokenRecord> {
    const created = await this.tokens.create(requested, expiresAt && new Date(expiresAt).toISOString());
    if (!created) throw Problem.conflict(`there is already a token "${requested.name}"; a revoked one keeps its name`);
    summarize(`made token "${created.name}" with the role ${created.role}`);
    reply.headers({ Location: `/api/v1/tokens/${created.name}`, 'Cache-Control': 'no-store' });
    return created;
  }

  @Delete('tokens/:name')
  @HttpCode(HttpStatus.NO_CONTENT)
  @ApiOperation({ summary: 'Revoke a token, from its next request on' })
  @ApiNoContentResponse()
  async revoke(@Param('name', { schema: nameSchema }) name: string): Promise<void> {
    if (!(await this.tokens.revoke(name))) throw Problem.notFound('token', name);
  }
}

import { Readable } from 'node:stream';
import { applyDecorators, Body, Get, HttpCode, HttpStatus, Param, Post, Query, Res } from '@nestjs/common';
import { ApiAcceptedResponse, ApiHeader, ApiOkResponse, ApiOperation, ApiProduces } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import type { Page } from '#metadata';
import { type Plans, plansSchema, type Run, runSchema } from '#model';
import { Telemetry } from '#platform';
import { ChangesNothing, Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { maySeeRows } from '../api/hide-values.js';
import { pageSchema } from '../api/paging.js';
import { ResourceName } from '../api/resource-name.js';
import { RunOptionsBody, runOptionsIn } from '../api/run-options-body.js';
import { checked } from '../api/schema.pipe.js';
import { traceRequest } from '../api/trace-request.js';
import { AuditSummary, type Summarize } from '../audit/summaries.js';
import { eventsOf } from './run-events.js';
import {
  idempotencyKeySchema,
  type RunDetail,
  runDetailSchema,
  type RunListQuery,
  runListQuerySchema,
  type RunQuery,
  runQuerySchema,
  type RunsWithOptions,
  runsWithOptionsSchema,
} from './run-schemas.js';
import { RunsService, type Trigger } from './runs.service.js';

const IDEMPOTENCY_KEY = 'Idempotency-Key';
const EVENT_STREAM = 'text/event-stream';

function StartsRun(path: string, summary: string): MethodDecorator {
  return applyDecorators(
    Post(path),
    Needs('operator'),
    HttpCode(HttpStatus.ACCEPTED),
    ApiOperation({ summary }),
    ApiHeader({ name: IDEMPOTENCY_KEY, required: false, description: 'A repeat returns the original run' }),
    RunOptionsBody(),
    ApiAcceptedResponse({ standardSchema: runDetailSchema }),
  );
}

@ApiController()
export class RunsController {
  constructor(
    private readonly runs: RunsService,
    private readonly telemetry: Telemetry,
  ) {}

  @StartsRun('mappings/:name/runs', 'Start a run, unless the mapping has an unfinished one')
  triggerMapping(
    @ResourceName() name: string,
    @Body() body: unknown,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<RunDetail> {
    return this.trigger({ kind: 'mapping', name, summarize }, body, reply);
  }

  @StartsRun('workflows/:name/runs', 'Start a workflow, unless it or one of its mappings has an unfinished run')
  triggerWorkflow(
    @ResourceName() name: string,
    @Body() body: unknown,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<RunDetail> {
    return this.trigger({ kind: 'workflow', name, summarize }, body, reply);
  }

  @Get('runs')
  @ApiOperation({ summary: 'List runs, newest first' })
  @ApiOkResponse({ standardSchema: pageSchema(runSchema) })
  list(@Query({ schema: runListQuerySchema }) query: RunListQuery): Promise<Page<Run>> {
    return this.runs.page(query);
  }

  @Get('runs/:id')
  @ApiOperation({ summary: 'Show a run, or wait for its end' })
  @ApiOkResponse({ standardSchema: runDetailSchema })
  async get(
    @Param('id') id: string,
    @Query({ schema: runQuerySchema }) { wait, tables }: RunQuery,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<RunDetail> {
    const deadline = Date.now() + wait * 1000;
    const clientWaits = (): boolean => Date.now() < deadline && !reply.raw.destroyed;
    return this.runs.waitForEnd(await this.runs.get(id, tables), clientWaits, tables);
  }

  @Get('runs/:id/events')
  @ApiOperation({ summary: 'Follow a run as server-sent events: "progress" for each change, then "end"' })
  @ApiProduces(EVENT_STREAM)
  @ApiOkResponse({ description: 'The data of each event is the run', schema: { type: 'string' } })
  async events(@Param('id') id: string, @Res() reply: FastifyReply): Promise<void> {
    const snapshots = this.runs.watch(await this.runs.get(id), () => !reply.raw.destroyed);
    reply.type(EVENT_STREAM).headers({ 'Cache-Control': 'no-cache', 'X-Accel-Buffering': 'no' });
    reply.send(Readable.from(eventsOf(snapshots, maySeeRows(reply.request)), { objectMode: false }));
  }

  @Post('runs/:id/cancel')
  @Needs('operator')
  @HttpCode(HttpStatus.ACCEPTED)
  @ApiOperation({ summary: 'Cancel a run; one that has already committed still succeeds' })
  @ApiAcceptedResponse({ standardSchema: runDetailSchema })
  async cancel(@Param('id') id: string, @AuditSummary() summarize: Summarize): Promise<RunDetail> {
    const run = await this.runs.cancel(id);
    summarize(`cancelled a run of "${run.mapping}"`);
    return run;
  }

  @Post('runs/:id/retry')
  @Needs('operator')
  @HttpCode(HttpStatus.ACCEPTED)
  @ApiOperation({ summary: 'Repeat a failed or cancelled run under its id, with the mapping as it is now' })
  @ApiAcceptedResponse({ standardSchema: runDetailSchema })
  retry(
    @Param('id') id: string,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<RunDetail> {
    return this.runs.retry(id, traceRequest(this.telemetry.tracer, reply), summarize);
  }

  @Get('runs/:id/retry')
  @ApiOperation({
    summary: 'List the mappings that a retry would run with options, such as one that empties the target',
  })
  @ApiOkResponse({ standardSchema: runsWithOptionsSchema })
  optionsOfRetry(@Param('id') id: string): Promise<RunsWithOptions> {
    return this.runs.optionsOfRetry(id);
  }

  @Post('runs/:id/plan')
  @ChangesNothing()
  @HttpCode(HttpStatus.OK)
  @ApiOperation({
    summary: 'Show what a retry of the run would do now, with the options that it keeps; changes nothing',
  })
  @ApiOkResponse({ standardSchema: plansSchema })
  async plan(@Param('id') id: string): Promise<Plans> {
    return { items: await this.runs.planRetry(id) };
  }

  private async trigger(subject: Omit<Trigger, 'options'>, body: unknown, reply: FastifyReply): Promise<RunDetail> {
    const traceparent = traceRequest(this.telemetry.tracer, reply);
    const key = reply.request.headers[IDEMPOTENCY_KEY.toLowerCase()];
    const idempotencyKey = checked(idempotencyKeySchema, key, IDEMPOTENCY_KEY);
    const run = await this.runs.trigger({ ...subject, options: runOptionsIn(body), idempotencyKey, traceparent });
    reply.header('Location', `/api/v1/runs/${run.id}`);
    return run;
  }
}

import { randomBytes } from 'node:crypto';
import { Body, Get, HttpStatus, Query, Res } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { checkMapping, type Connections, PREVIEW_ROWS, previewRows, SAMPLE_ROWS } from '#engine';
import { type Caller, Catalog } from '#metadata';
import {
  connectionNamesOf,
  fieldsSchema,
  HIDDEN,
  isWildcard,
  mappingSchema,
  MillraceError,
  replaceSecrets,
  type WrittenInput,
} from '#model';
import { CurrentCaller, Needs } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { errorsOf, errorsSchema, Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { checked } from '../api/schema.pipe.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { MappingsService } from '../mappings/mappings.service.js';
import { describeTable, type Place, placeSchema, type TableFacts, tableFactsSchema } from './describe-table.js';
import { DraftRoute, draftSchema } from './draft-route.js';
import { findMistake, withoutPlace } from './find-mistake.js';

const TIME_LIMIT_SECONDS = 20;
const LONGEST_VALUE = 500;

const dialectsSchema = z.object({
  items: z.array(z.object({ connection: z.string(), quote: z.string().describe('What begins a quoted name') })),
});
const validationSchema = z.object({
  errors: errorsSchema.describe('The first mistake, if there is one'),
  unchecked: z.string().optional().describe('Why the databases were not asked, or gave no answer'),
});
const part = z.string().max(100).describe('Such as source.from.1, source.from.1.join, computed.0 or target');
const partSchema = z.strictObject({ part });
const draftPartSchema = z.strictObject({ mapping: draftSchema, part });
const rowsSchema = z.object({
  columns: z.array(z.object({ name: z.string(), hidden: z.enum(['masked', 'at target']).optional() })),
  rows: z
    .array(z.array(z.string().nullable()))
    .describe(`The first ${PREVIEW_ROWS}, with the first ${LONGEST_VALUE} characters of each value`),
  hasMore: z.boolean(),
  sampleRows: z.int().optional().describe('Set if they were computed from only this many rows of a source'),
  error: z.string().optional().describe('Why there are no rows to show'),
});

type Rows = z.infer<typeof rowsSchema>;

/** Routes that ask the user's databases about a mapping while it is being drawn. They only read. */
@ApiController()
export class CanvasController {
  constructor(
    private readonly catalog: Catalog,
    private readonly mappings: MappingsService,
    private readonly opener: ConnectionOpener,
  ) {}

  @Get('dialects')
  @ApiOperation({ summary: 'List the connections that can join and aggregate, and how each quotes a name' })
  @ApiOkResponse({ standardSchema: dialectsSchema })
  async dialects(): Promise<z.infer<typeof dialectsSchema>> {
    const connections = this.opener.open(await this.catalog.read((view) => view.allConnections()));
    const usable = new Set([...connections.namesFor('source'), ...connections.namesFor('target')]);
    const items = [...usable]
      .filter((name) => connections.computes(name))
      .map((connection) => ({ connection, quote: connections.sqlOf(connection)?.identifier('').charAt(0) ?? '"' }));
    return { items };
  }

  @DraftRoute('drafts/table', "Describe a source's or a target's columns and keys", tableFactsSchema)
  @Needs('operator')
  async table(
    @Body({ schema: placeSchema }) place: Place,
    @CurrentCaller() caller: Caller,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<TableFacts> {
    if (caller.role !== 'admin' && (place.query ?? place.file) !== undefined)
      throw new Problem(HttpStatus.FORBIDDEN, 'a "query" or "file" of your own needs the role admin');
    return describeTable(place, await this.open(reply)).catch((error: unknown) => ({
      ...{ columns: null, primaryKey: [], foreignKeys: [] },
      error: withoutPlace(MillraceError.from(error).message),
    }));
  }

  @DraftRoute('drafts/validation', "Have the databases check a mapping's names and SQL", validationSchema)
  async validate(
    @Body({ schema: draftSchema }) draft: Record<string, unknown>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<z.infer<typeof validationSchema>> {
    const written = { name: 'draft', ...checked(mappingSchema, draft) };
    const configs = await this.catalog.read((view) => view.allConnections());
    const problems = checkMapping(written, configs, this.opener.connectors);
    if (problems.length > 0) return { errors: errorsOf(problems) };
    const connections = this.opener.open(configs, signalOf(reply));
    if (isWildcard(written)) return { errors: [], unchecked: 'a wildcard is checked table by table, when it runs' };
    if (connectionNamesOf(written).some((name) => connections.readsWhilePlanning(name)))
      return { errors: [], unchecked: 'the check would have to fetch the rows of a source' };
    try {
      const mistake = await findMistake(written, connections);
      return { errors: errorsOf(mistake ? [mistake] : []) };
    } catch (error) {
      return { errors: [], unchecked: MillraceError.from(error).message };
    }
  }

  @DraftRoute('drafts/rows', 'Preview the rows of one part of a mapping that is not stored', rowsSchema)
  draftRows(
    @Body({ schema: draftPartSchema }) body: z.infer<typeof draftPartSchema>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Rows> {
    // Digests that were made with the marker of a hidden secret could be reversed by anyone.
    const random = randomBytes(32).toString('hex');
    const mapping = (): WrittenInput =>
      replaceSecrets(fieldsSchema, checked(fieldsSchema, body.mapping), (secret) =>
        secret.includes(HIDDEN) ? random : secret,
      );
    return this.rows(mapping, body.part, reply);
  }

  @Get('mappings/:name/rows')
  @Needs('operator')
  @ApiOperation({ summary: 'Preview the rows of one part of a mapping' })
  @ApiOkResponse({ standardSchema: rowsSchema })
  async storedRows(
    @ResourceName() name: string,
    @Query({ schema: partSchema }) query: z.infer<typeof partSchema>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Rows> {
    const mapping = await this.mappings.get(name);
    return this.rows(() => mapping, query.part, reply);
  }

  /** A mapping that gives no rows is an ordinary state of a drawing, so that is no failure of the request. */
  private async rows(mapping: () => WrittenInput, path: string, reply: FastifyReply): Promise<Rows> {
    const connections = await this.open(reply);
    try {
      const { columns, rows, hasMore, isFromSample } = await previewRows(mapping(), path, connections);
      const shortened = rows.map((row) =>
        row.map((value) => (value && value.length > LONGEST_VALUE ? `${value.slice(0, LONGEST_VALUE)}…` : value)),
      );
      return { columns, rows: shortened, hasMore, sampleRows: isFromSample ? SAMPLE_ROWS : undefined };
    } catch (error) {
      return { columns: [], rows: [], hasMore: false, error: withoutPlace(MillraceError.from(error).message) };
    }
  }

  private async open(reply: FastifyReply): Promise<Connections> {
    return this.opener.open(await this.catalog.read((view) => view.allConnections()), signalOf(reply));
  }
}

/** Ends a request's queries at the time limit, or as soon as its sender no longer waits for them. */
function signalOf({ raw }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  const timer = setTimeout(
    () => controller.abort(new MillraceError('timed_out', `there was no answer within ${TIME_LIMIT_SECONDS} seconds`)),
    TIME_LIMIT_SECONDS * 1000,
  );
  raw.once('close', () => {
    clearTimeout(timer);
    if (!raw.writableFinished) controller.abort(new MillraceError('cancelled', 'the request was given up'));
  });
  return controller.signal;
}

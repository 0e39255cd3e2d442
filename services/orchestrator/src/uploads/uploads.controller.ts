import { Body, HttpCode, HttpStatus, Param, Post, Put, Query, Res } from '@nestjs/common';
import { ApiBody, ApiConsumes, ApiCreatedResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { type Connections, sampleTable } from '#engine';
import {
  type Connection,
  connectorOf,
  fileSettingsSchema,
  MillraceError,
  tableSampleSchema,
  textSchema,
  type UploadRole,
} from '#model';
import { ChangesNothing } from '../api/access.js';
import { ApiController } from '../api/api-controller.js';
import { asProblem, Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { whenClosed } from '../api/when-closed.js';
import { AuditSummary, type Summarize } from '../audit/summaries.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { ConnectionsService } from '../connections/connections.service.js';
import { StreamsBody, UPLOAD_LIMIT_BYTES } from './upload-body.js';

const PREVIEW_ROWS = 20;

const fileNameSchema = z
  .string()
  .regex(/^[^\p{Cc}/\\:*]+$/u, 'must be the name of a file, without / \\ : * or a control character')
  .refine((name) => Buffer.byteLength(name) <= 200, 'must not be longer than 200 bytes');

const uploadQuerySchema = z.strictObject({
  replace: z.stringbool().optional().describe('Without it, a file of this name that exists gives 412'),
});
const uploadedSchema = z.object({ file: z.string(), bytes: z.int(), replaced: z.boolean() });

const previewRequestSchema = z.strictObject({
  table: textSchema.optional().describe("One of the file's tables; by default its first"),
  settings: fileSettingsSchema.optional().describe("Over the connection's"),
  limit: z.int().min(1).max(1000).default(PREVIEW_ROWS),
});
const previewSchema = z.object({
  tables: z.array(z.string()).describe('A workbook or an archive may hold several'),
  table: z.string().nullable(),
  sample: tableSampleSchema.nullable(),
  error: z.object({ code: z.string(), message: z.string() }).nullable().describe('Why it cannot be read in this way'),
});

interface Folder {
  uploads: UploadRole;
  config: Connection;
  connections: Connections;
}

/** A file is put where its connection's files are, since that is the one place that every process can reach. */
@ApiController('connections/:name/files/:file')
export class UploadsController {
  constructor(
    private readonly connections: ConnectionsService,
    private readonly opener: ConnectionOpener,
  ) {}

  @Put()
  @StreamsBody()
  @ApiOperation({
    summary: `Put a file of up to ${UPLOAD_LIMIT_BYTES / 1e9} GB into a file connection's folder or bucket`,
  })
  @ApiConsumes('application/octet-stream')
  @ApiBody({ schema: { type: 'string', format: 'binary' } })
  @ApiCreatedResponse({ standardSchema: uploadedSchema })
  @ApiOkResponse({ standardSchema: uploadedSchema })
  async upload(
    @ResourceName() name: string,
    @Param('file', { schema: fileNameSchema }) file: string,
    @Query({ schema: uploadQuerySchema }) { replace = false }: z.infer<typeof uploadQuerySchema>,
    @Res({ passthrough: true }) reply: FastifyReply,
    @AuditSummary() summarize: Summarize,
  ): Promise<z.infer<typeof uploadedSchema>> {
    // A browser shows a refusal only if it could send the whole body.
    reply.removeHeader('Connection');
    const content = reply.request.raw;
    const bytes = Number(content.headers['content-length'] ?? 0);
    if (bytes === 0) throw new Problem(HttpStatus.BAD_REQUEST, 'the file is empty');
    const signal = whenClosed(reply);
    const { uploads, config, connections } = await this.folder(name, signal);
    const outcome = await connections
      .explained(name, 'uploading to connection', () =>
        uploads.receive(config, { name: file, content, replace }, signal),
      )
      .catch(asProblem);
    if (outcome === 'exists') {
      throw new Problem(HttpStatus.PRECONDITION_FAILED, `connection "${name}" already has a file "${file}"`);
    }
    summarize(`${outcome} the file "${file}" of connection "${name}"`);
    reply.status(outcome === 'created' ? HttpStatus.CREATED : HttpStatus.OK);
    return { file, bytes, replaced: outcome === 'replaced' };
  }

  @Post('preview')
  @ChangesNothing()
  @HttpCode(HttpStatus.OK)
  @ApiOperation({
    summary: 'Show how a file is read with these settings: its tables, columns, first rows and warnings',
  })
  @ApiOkResponse({ standardSchema: previewSchema })
  async preview(
    @ResourceName() name: string,
    @Param('file', { schema: fileNameSchema }) file: string,
    @Body({ schema: previewRequestSchema }) { table: wanted, settings, limit }: z.infer<typeof previewRequestSchema>,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<z.infer<typeof previewSchema>> {
    const signal = whenClosed(reply);
    const { uploads, config, connections } = await this.folder(name, signal);
    const tables = await connections
      .explained(name, 'reading from connection', () => uploads.tablesOf(config, file, signal))
      .catch(asProblem);
    const table = wanted ?? tables[0] ?? null;
    if (table === null || !tables.includes(table)) {
      throw new Problem(HttpStatus.NOT_FOUND, `"${file}" has no table${table === null ? '' : ` "${table}"`}`);
    }
    try {
      const sample = await sampleTable({ connection: name, table, file: settings }, limit, connections);
      return { tables, table, sample, error: null };
    } catch (thrown) {
      const { code, message } = MillraceError.from(thrown);
      return { tables, table, sample: null, error: { code, message } };
    }
  }

  private async folder(name: string, signal: AbortSignal): Promise<Folder> {
    const config = await this.connections.get(name);
    const connections = this.opener.open({ [name]: config }, signal);
    const uploads = connectorOf(this.opener.connectors, config)?.source?.uploads;
    if (uploads && connections.namesFor('source').includes(name)) return { uploads, config, connections };
    throw new Problem(HttpStatus.BAD_REQUEST, `connection "${name}" is not a source of type file`);
  }
}

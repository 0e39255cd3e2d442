import { pipeline, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { CsvError, parse } from 'csv-parse';
import { z } from 'zod';
import { MillraceError } from '#model';
import type { WebRequest } from '#kits/http/http-client';
import { countSchema } from '#kits/http/replies';
import type { SalesforceApi } from './api.js';

const FIRST_POLL_MS = 100;
/** Polls slow down to this interval, since each counts against the org's daily request limit. */
const LONGEST_POLL_MS = 15_000;
const UPLOAD_TIMEOUT_MS = 600_000;
const ABORT_TIMEOUT_MS = 3000;
const BATCH_ROWS = 1000;
const PIECE_BYTES = 64 * 1024;
const AS_CSV = { accept: 'text/csv' };

const jobSchema = z.object({
  id: z.string().regex(/^\w+$/),
  state: z.string(),
  errorMessage: z.string().nullish(),
  numberRecordsProcessed: countSchema.optional(),
});

export type JobInfo = z.infer<typeof jobSchema>;
export type CsvRecord = Record<string, string>;

/** A job of Bulk API 2.0. */
export class BulkJob {
  private ended = false;

  private constructor(
    private readonly api: SalesforceApi,
    readonly id: string,
    private readonly path: string,
  ) {}

  /**
   * Creates a job. This is safe to repeat, since neither a query nor a load without data changes
   * anything.
   */
  static async create(api: SalesforceApi, kind: 'query' | 'ingest', settings: object): Promise<BulkJob> {
    const path = `${api.root}/jobs/${kind}`;
    const json = { ...settings, contentType: 'CSV', columnDelimiter: 'COMMA', lineEnding: 'LF' };
    const { id } = await api.http.json({ method: 'POST', path, json }, jobSchema);
    return new BulkJob(api, id, `${path}/${id}`);
  }

  /** Refers to an ingest job that an earlier attempt created. */
  static ingest(api: SalesforceApi, id: string): BulkJob {
    return new BulkJob(api, id, `${api.root}/jobs/ingest/${id}`);
  }

  async upload(csv: Uint8Array<ArrayBuffer>): Promise<void> {
    const [path, headers] = [`${this.path}/batches`, { 'content-type': 'text/csv' }];
    await this.api.http.bytes({ method: 'PUT', path, headers, body: csv, once: true, timeoutMs: UPLOAD_TIMEOUT_MS });
  }

  /** Starts the job. From this point on, Salesforce may write records. */
  async start(): Promise<void> {
    try {
      await this.api.http.bytes({ method: 'PATCH', path: this.path, json: { state: 'UploadComplete' } });
    } catch (error) {
      // An earlier request whose reply was lost may have started the job, in which case the repeat
      // is refused.
      if ((await this.info()).state === 'Open') throw error;
    }
  }

  /** Waits until the job's state is JobComplete, Failed or Aborted. */
  async end(): Promise<JobInfo> {
    for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 1.5, LONGEST_POLL_MS)) {
      const info = await this.info();
      this.ended = ['JobComplete', 'Failed', 'Aborted'].includes(info.state);
      if (this.ended) return info;
      await sleep(pause, undefined, { signal: this.api.http.signal });
    }
  }

  /** Tries to abort the job, even after the run was cancelled, and ignores errors. */
  async abortUnlessEnded(): Promise<void> {
    if (this.ended) return;
    const [json, signal] = [{ state: 'Aborted' }, AbortSignal.timeout(ABORT_TIMEOUT_MS)];
    await this.api.http.bytes({ method: 'PATCH', path: this.path, json, signal }).catch(() => undefined);
  }

  async results(query: WebRequest['query']): Promise<{ headers: Headers; batches: AsyncIterable<CsvRecord[]> }> {
    const { headers, body } = await this.api.http.stream({ path: `${this.path}/results`, query, headers: AS_CSV });
    return { headers, batches: recordsOf(body) };
  }

  /**
   * Yields a list of results. It is fetched whole, so that a broken reply costs only another
   * request and not another job.
   */
  async *outcomes(name: 'successfulResults' | 'failedResults' | 'unprocessedrecords'): AsyncGenerator<CsvRecord> {
    const { bytes } = await this.api.http.bytes({ path: `${this.path}/${name}`, headers: AS_CSV });
    for await (const records of recordsOf(piecesOf(bytes))) yield* records;
  }

  errorOf({ state, errorMessage }: JobInfo): MillraceError {
    const how = state === 'Aborted' ? 'was aborted' : `failed: ${errorMessage ?? 'no reason was given'}`;
    return new MillraceError('service_error', `Salesforce's job ${this.id} ${how}`);
  }

  info(): Promise<JobInfo> {
    return this.api.http.json({ path: this.path }, jobSchema);
  }
}

/** Splits the bytes, since the parser would otherwise build all their records at once. */
function* piecesOf(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
}

async function* recordsOf(body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): AsyncGenerator<CsvRecord[]> {
  const parser = parse({ columns: true, bom: true, skip_empty_lines: true });
  // If the body fails, the pipeline destroys the parser with that error, and the loop below throws
  // it.
  pipeline(Readable.from(body, { objectMode: false }), parser, () => undefined);
  let batch: CsvRecord[] = [];
  try {
    for await (const record of parser) {
      if (batch.push(record as CsvRecord) < BATCH_ROWS) continue;
      yield batch;
      batch = [];
    }
  } catch (error) {
    // The parser's own message is not shown, since it quotes values.
    if (error instanceof CsvError)
      throw new MillraceError('connection_failed', `Salesforce sent broken CSV (${error.code})`);
    throw error;
  }
  yield batch;
}

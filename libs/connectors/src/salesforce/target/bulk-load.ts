import { itemAt, type LoadPlan, MillraceError, NO_ROWS, type RowCounts } from '#model';
import type { SalesforceApi } from '../api.js';
import { BulkJob, type CsvRecord } from '../bulk-job.js';
import { EarlierInserts } from './earlier-inserts.js';
import { idsOf } from './find-ids.js';
import type { JobJournal } from './job-journal.js';
import type { OutgoingRows } from './outgoing-rows.js';
import { csvLine, NULL_TEXT, type Operation, operationOf, sentColumns } from './record-layout.js';
import type { RejectLog } from './reject-log.js';

/** Salesforce accepts 100 MB for a job, but the data is kept in memory. */
const JOB_BYTES = 32 * 1024 * 1024;
const MOST_TRIES = 3;
const ALREADY_GONE = /^(ENTITY_IS_DELETED|INVALID_CROSS_REFERENCE_KEY)\b/;
const LOCKED = /^UNABLE_TO_LOCK_ROW\b/;

/**
 * Sends a load's rows as Bulk API jobs, one at a time, since parallel jobs contend for locks on
 * parent records.
 */
export class BulkLoad {
  /**
   * The ids of the jobs that may have written records. For an insert, this includes the jobs of
   * earlier attempts.
   */
  readonly jobs: string[] = [];
  private readonly counts = { ...NO_ROWS };
  private readonly operation: Operation;
  private readonly object: string;
  private readonly header: string[];

  constructor(
    private readonly api: SalesforceApi,
    private readonly load: LoadPlan,
    private readonly rejects: RejectLog,
    private readonly journal: JobJournal,
    private readonly checkedJobs: string[],
  ) {
    this.operation = operationOf(load);
    this.object = load.stateKey.table.name;
    this.header = this.operation === 'delete' ? ['Id'] : sentColumns(load).map(({ target }) => target.name);
  }

  async send(rows: OutgoingRows): Promise<RowCounts> {
    const { counts, load, rejects } = this;
    const key = this.operation === 'delete' ? itemAt(sentColumns(load), 0).target : undefined;
    const records =
      key && key.name !== 'Id'
        ? idsOf(this.api, this.object, key, rows.toSend(), () => counts.skipped++)
        : rows.toSend();
    const earlier = new EarlierInserts(this.api, load, this.checkedJobs);
    if (this.operation === 'insert') {
      const recorded = await this.journal.read();
      this.jobs.push(...recorded.map(({ id }) => id));
      await earlier.lookUp(recorded, rows.toSend());
    }
    const header = Buffer.from(csvLine(this.header));
    let [lines, bytes] = [[] as Buffer[], 0];
    const flush = async (): Promise<void> => {
      if (lines.length > 0) await this.runJob(Buffer.concat([header, ...lines]), lines.length);
      [lines, bytes] = [[], 0];
      rejects.refuseTooMany(rows.read);
    };
    for await (const values of records) {
      if (earlier.take(values)) {
        counts.inserted++;
        continue;
      }
      const line = Buffer.from(csvLine(values));
      bytes += line.length;
      if (lines.push(line) === load.batchSize || bytes >= JOB_BYTES) await flush();
    }
    await flush();
    return { ...counts, read: rows.read, skipped: counts.skipped + rows.skipped, rejected: rejects.count };
  }

  /** Adds to the error which jobs' records stay in Salesforce after the failed run. */
  explainFailure(error: unknown, keepsState: boolean): MillraceError {
    const failure = MillraceError.from(error);
    if (this.jobs.length === 0) return failure;
    const advice =
      this.operation === 'insert' && !keepsState
        ? '; without "state.path" a new run would insert those records again, so delete them first'
        : '';
    return new MillraceError(
      failure.code,
      `${failure.message} (what these jobs wrote stays in Salesforce: ${this.jobs.join(', ')}${advice})`,
    );
  }

  private async runJob(csv: Uint8Array<ArrayBuffer>, sent: number): Promise<void> {
    const job = await this.uploaded(csv);
    const isInsert = this.operation === 'insert';
    if (isInsert) await this.record(job, sent);
    this.jobs.push(job.id);
    const info = await job
      .start()
      .then(() => job.end())
      // A recorded job is left to finish, since another attempt may be waiting for its result.
      .finally(() => (isInsert ? undefined : job.abortUnlessEnded()));
    if (info.state !== 'JobComplete') throw job.errorOf(info);
    // The result lists are counted, since the job's own counters leave out a batch that failed as a
    // whole.
    const failed = await this.countFailed(job);
    const reported = failed + (await this.countWritten(job));
    if (reported !== sent) {
      throw new MillraceError(
        'connection_failed',
        `job ${job.id} accounts for ${reported} of the ${sent} records that it got`,
      );
    }
  }

  private async record(job: BulkJob, rows: number): Promise<void> {
    try {
      await this.journal.add({ id: job.id, rows }, this.jobs.length);
    } catch (error) {
      // The journal write may have succeeded despite the error. The job is then left for the next
      // attempt to start.
      const recorded = await this.journal.read().catch(() => null);
      if (recorded?.every(({ id }) => id !== job.id)) await job.abortUnlessEnded();
      throw error;
    }
  }

  /**
   * Creates a job and uploads the data. A job accepts only one upload, so after a failed one it is
   * aborted and replaced.
   */
  private async uploaded(csv: Uint8Array<ArrayBuffer>): Promise<BulkJob> {
    const { operation, object } = this;
    const externalIdFieldName = operation === 'upsert' ? this.load.key.columns[0] : undefined;
    for (let tries = 1; ; tries++) {
      const job = await BulkJob.create(this.api, 'ingest', { object, operation, externalIdFieldName });
      try {
        await job.upload(csv);
        return job;
      } catch (error) {
        await job.abortUnlessEnded();
        if (MillraceError.from(error).remedy !== 'retry' || tries >= MOST_TRIES) throw error;
      }
    }
  }

  private async countFailed(job: BulkJob): Promise<number> {
    let failed = 0;
    for await (const record of job.outcomes('failedResults')) {
      const reason = record.sf__Error ?? '';
      failed++;
      if (this.operation !== 'insert' && LOCKED.test(reason)) throw new MillraceError('conflict', reason);
      if (this.operation === 'delete' && ALREADY_GONE.test(reason)) this.counts.skipped++;
      else await this.reject(record, reason);
    }
    return failed;
  }

  private async countWritten(job: BulkJob): Promise<number> {
    const { counts, operation } = this;
    let written = 0;
    for await (const { sf__Created } of job.outcomes('successfulResults')) {
      written++;
      if (operation === 'delete') counts.deleted++;
      else counts[operation === 'insert' || sf__Created === 'true' ? 'inserted' : 'updated']++;
    }
    return written;
  }

  /** Logs a record that Salesforce refused. The reason has the form `CODE:message:fields --`. */
  private reject(record: CsvRecord, reason: string): Promise<void> {
    const named = /:(\w+)[\w ,]* --$/.exec(reason)?.[1];
    const values = this.header.map((name) => [name, record[name] && record[name] !== NULL_TEXT ? record[name] : null]);
    return this.rejects.add({
      kind: /^REQUIRED_FIELD/.test(reason) ? 'null_value' : /^DUPLICATE/.test(reason) ? 'duplicate_key' : 'bad_value',
      reason: reason.replace(/:[\w ,]*--$/, ''),
      column: named ?? null,
      values: JSON.stringify(Object.fromEntries(values)),
    });
  }
}

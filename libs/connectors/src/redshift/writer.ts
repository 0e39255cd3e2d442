import { randomUUID } from 'node:crypto';
import { DeleteObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { type Column, type EarlyChunk, MillraceError } from '#model';
import type { WorkTable } from '#sql';
import { createS3Client, explainS3Error, parseS3Url } from '#staging/s3';
import { queryTexts, type WritingSession } from '#kits/database/session';
import { CopyFiles } from '#kits/database/text-rows';
import { redshiftDialect as dialect } from './dialect.js';
import { RedshiftSession } from './session.js';
import type { RedshiftConfig } from './settings.js';

type Stage = NonNullable<RedshiftConfig['stage']>;

export class RedshiftWriter extends RedshiftSession implements WritingSession {
  private readonly stage: Stage;

  constructor(config: RedshiftConfig, signal?: AbortSignal) {
    super(config, signal);
    if (!config.stage) {
      throw new MillraceError('invalid_config', 'Redshift loads from S3: set stage.path to s3://bucket/prefix');
    }
    this.stage = config.stage;
  }

  copyIn(table: WorkTable, chunk: EarlyChunk): Promise<number> {
    return this.copyAll(table, [chunk]);
  }

  /**
   * Loads the chunks through S3. A manifest names each file, since COPY takes a plain path as a
   * prefix and would load other files too.
   */
  async copyAll(table: WorkTable, chunks: EarlyChunk[]): Promise<number> {
    const { bucket: Bucket, prefix } = parseS3Url(this.stage.path);
    const folder = `${prefix}${table.input.workTable}/${randomUUID()}`;
    const s3 = createS3Client(this.stage);
    const keys: string[] = [];
    const put = async (name: string, Body: Buffer | string): Promise<string> => {
      const Key = `${folder}/${name}`;
      keys.push(Key);
      await s3.send(new PutObjectCommand({ Bucket, Key, Body }), { abortSignal: this.signal }).catch((error) => {
        throw explainS3Error(error, 'connection_failed').at('stage');
      });
      return `s3://${Bucket}/${Key}`;
    };
    try {
      const files = new CopyFiles(table.chunkColumns, withoutNul);
      const entries: object[] = [];
      for (const [index, chunk] of chunks.entries()) {
        entries.push({ url: await put(`${index}.csv`, await files.of(chunk)), mandatory: true });
      }
      const manifest = await put('manifest', JSON.stringify({ entries }));
      // The lock is taken before the snapshot, so that this transaction sees whether another loader
      // has loaded these chunks.
      await this.execute(dialect.holdWriters(table.name));
      await this.execute(copyStatement(table, manifest, files.nullText, this.stage));
      return Number(await queryTexts(this, 'SELECT pg_last_copy_count()'));
    } finally {
      const abortSignal = AbortSignal.timeout(10_000);
      await Promise.allSettled(keys.map((Key) => s3.send(new DeleteObjectCommand({ Bucket, Key }), { abortSignal })));
      s3.destroy();
    }
  }
}

function copyStatement(table: WorkTable, manifest: string, nullText: string, { iamRole, region }: Stage): string {
  return [
    `COPY ${table.name} (${dialect.identifiers(table.chunkColumns.map(({ name }) => name))})`,
    `FROM ${dialect.literal(manifest)}`,
    `IAM_ROLE ${iamRole === undefined ? 'default' : dialect.literal(iamRole)}`,
    ...(region === undefined ? [] : [`REGION ${dialect.literal(region)}`]),
    `MANIFEST FORMAT AS CSV NULL AS ${dialect.literal(nullText)} COMPUPDATE OFF STATUPDATE ON`,
  ].join(' ');
}

/** COPY may take a NUL for the end of its value. */
function withoutNul(text: string, { name }: Column): string {
  if (text.includes('\0')) throw new MillraceError('bad_value', `column "${name}" holds a NUL character`);
  return text;
}

import {
  DeleteObjectsCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  paginateListObjectsV2,
  PutObjectCommand,
  type S3Client,
} from '@aws-sdk/client-s3';
import type { MillraceError } from '#model';
import { createS3Client, explainAwsError, nullOn, parseS3Url, requireConditionalWrites } from './s3-client.js';
import type { StagingStore } from './store.js';

/** Without a type, SeaweedFS compresses whatever looks like text, which more than doubles its work. */
const CHUNK_TYPE = 'application/vnd.millrace.chunk';

export class S3Store implements StagingStore {
  private readonly client: S3Client;
  private readonly bucket: string;
  private readonly prefix: string;
  private honoursConditions = false;

  constructor(private readonly url: string) {
    ({ bucket: this.bucket, prefix: this.prefix } = parseS3Url(url));
    this.client = createS3Client({ kmsKeyId: process.env.MILLRACE_STAGING_KMS_KEY_ID });
  }

  async check(): Promise<void> {
    const list = new ListObjectsV2Command({ Bucket: this.bucket, Prefix: this.prefix, MaxKeys: 1 });
    await this.explained(() => this.client.send(list));
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    const put = new PutObjectCommand({ ...this.locate(key), Body: bytes, ContentType: CHUNK_TYPE });
    await this.explained(() => this.client.send(put));
  }

  async putIfAbsent(key: string, bytes: Uint8Array): Promise<void> {
    const object = { ...this.locate(key), Body: bytes };
    await this.explained(async () => {
      const put = new PutObjectCommand({ ...object, IfNoneMatch: '*' });
      const isWritten = await this.client.send(put).catch(nullOn('PreconditionFailed'));
      if (isWritten && !this.honoursConditions) await requireConditionalWrites(this.client, object);
      this.honoursConditions = true;
    });
  }

  async get(key: string): Promise<AsyncIterable<Uint8Array> | null> {
    const get = new GetObjectCommand(this.locate(key));
    const object = await this.explained(() => this.client.send(get).catch(nullOn('NoSuchKey')));
    return object && this.explainedStream(object.Body as AsyncIterable<Uint8Array>);
  }

  listFolders(folder: string): Promise<string[]> {
    return this.explained(async () => {
      const Prefix = `${this.prefix}${folder}/`;
      const request = { Bucket: this.bucket, Prefix, Delimiter: '/' };
      const names: string[] = [];
      for await (const page of paginateListObjectsV2({ client: this.client }, request)) {
        names.push(...(page.CommonPrefixes ?? []).map((entry) => (entry.Prefix ?? '').slice(Prefix.length, -1)));
      }
      return names;
    });
  }

  removeFolder(folder: string): Promise<void> {
    return this.explained(async () => {
      const request = { Bucket: this.bucket, Prefix: `${this.prefix}${folder}/` };
      for await (const { Contents = [] } of paginateListObjectsV2({ client: this.client }, request)) {
        if (Contents.length === 0) continue;
        const Delete = { Objects: Contents.map(({ Key }) => ({ Key })), Quiet: true };
        const { Errors } = await this.client.send(new DeleteObjectsCommand({ Bucket: this.bucket, Delete }));
        if (Errors?.[0]) throw new Error(`cannot delete ${Errors[0].Key}: ${Errors[0].Message}`);
      }
    });
  }

  close(): void {
    this.client.destroy();
  }

  private locate(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + key };
  }

  private async explained<T>(action: () => Promise<T>): Promise<T> {
    try {
      return await action();
    } catch (error) {
      throw this.explain(error);
    }
  }

  private async *explainedStream(body: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    try {
      yield* body;
    } catch (error) {
      throw this.explain(error);
    }
  }

  private explain(error: unknown): MillraceError {
    return explainAwsError(error, 'staging_failed').at(`staging ${this.url}`);
  }
}

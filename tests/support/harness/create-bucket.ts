import { randomBytes } from 'node:crypto';
import {
  CreateBucketCommand,
  DeleteBucketCommand,
  DeleteObjectCommand,
  paginateListObjectsV2,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import { s3Access } from './s3-access.js';
import { serverUrl } from './test-run.js';

export interface TestBucket {
  url: string;
  env: Record<string, string>;
  /** Every key in the bucket, so that an object written outside the URL's prefix shows too. */
  keys(): Promise<string[]>;
  /** Below the URL's prefix. */
  put(path: string, content: string | Uint8Array): Promise<unknown>;
  drop(): Promise<void>;
}

export async function createBucket(): Promise<TestBucket> {
  const { client, env } = s3Access(serverUrl('s3'));
  const Bucket = `millrace-test-${randomBytes(6).toString('hex')}`;
  await client.send(new CreateBucketCommand({ Bucket }));

  async function keys(): Promise<string[]> {
    const found: string[] = [];
    for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket })) {
      found.push(...Contents.flatMap(({ Key }) => Key ?? []));
    }
    return found;
  }

  async function drop(): Promise<void> {
    await Promise.all((await keys()).map((Key) => client.send(new DeleteObjectCommand({ Bucket, Key }))));
    await client.send(new DeleteBucketCommand({ Bucket }));
    client.destroy();
  }

  const put: TestBucket['put'] = (path, Body) =>
    client.send(new PutObjectCommand({ Bucket, Key: `staging/${path}`, Body }));
  return { url: `s3://${Bucket}/staging`, env, keys, put, drop };
}

import { PutObjectCommand } from '@aws-sdk/client-s3';
import { Redis } from 'ioredis';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createBucket, createMysql, createPostgres, redisUrl } from '#testing';
import { s3Access } from '../support/harness/s3-access.js';
import { serverUrl } from '../support/harness/test-run.js';

test("a database gives the last statement's rows as the server's text, in UTC", async () => {
  const database = await createPostgres();
  onTestFinished(database.drop);

  expect(await database.rows(`SELECT 1; SELECT 1.50, true, NULL, 'é', timestamptz '2024-01-01 00:00+02'`)).toEqual([
    ['1.50', 't', null, 'é', '2023-12-31 22:00:00+00'],
  ]);
  expect(await database.query('SELECT $1::int AS answer', [42])).toEqual([{ answer: 42 }]);
});

test('a MySQL database takes standard SQL, and gives text in UTC though the server is elsewhere', async () => {
  const database = await createMysql();
  onTestFinished(database.drop);

  expect(
    await database.rows(`SELECT 1; SELECT 1.50 AS "a", 'é' || '\\', NULL, from_unixtime(0), @@global.time_zone`),
  ).toEqual([['1.50', 'é\\', null, '1970-01-01 00:00:00', '+02:00']]);
});

test('PostgreSQL refuses a wrong password', async () => {
  const url = Object.assign(new URL(serverUrl('postgres')), { password: 'wrong' });
  await expect(new pg.Client(url.href).connect()).rejects.toThrow('password authentication failed');
});

test('Redis never evicts a job', async () => {
  const redis = new Redis(redisUrl());
  onTestFinished(() => redis.disconnect());

  expect(await redis.info('memory')).toContain('maxmemory_policy:noeviction');
});

test('a bucket lists its objects and is dropped with them', async () => {
  const bucket = await createBucket();
  const { client } = s3Access(serverUrl('s3'));
  await client.send(new PutObjectCommand({ Bucket: new URL(bucket.url).host, Key: 'staging/chunk', Body: 'rows' }));

  expect(await bucket.keys()).toEqual(['staging/chunk']);
  await bucket.drop();
  await expect(bucket.keys()).rejects.toThrow('does not exist');
});

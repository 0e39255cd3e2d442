import { randomUUID } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { GetObjectCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeEach, onTestFinished } from 'vitest';
import { createBucket, tempFolder } from '#testing';
import { s3Access } from './harness/s3-access.js';
import { canStartFileServers, startFtp, startSftp } from './servers/file-servers.js';
import { serverUrl } from './harness/test-run.js';

export interface Place {
  config: { path: string; endpoint?: string; [setting: string]: unknown };
  /** Every file's text by its path, read behind Millrace's back. */
  files(): Promise<Record<string, string>>;
}

export async function filesIn(folder: string): Promise<Record<string, string>> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true }).catch(() => []);
  const paths = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(
    await Promise.all(paths.map(async (path) => [relative(folder, path), await readFile(path, 'utf8')])),
  );
}

export async function bucket(): Promise<Place> {
  const [{ url, env, keys, drop }, { client }] = [await createBucket(), s3Access(serverUrl('s3'))];
  onTestFinished(() => drop().finally(() => client.destroy()));
  const textOf = async (Key: string) =>
    (await client.send(new GetObjectCommand({ Bucket: new URL(url).host, Key }))).Body!.transformToString();
  return {
    config: {
      path: url,
      endpoint: env.AWS_ENDPOINT_URL,
      accessKeyId: env.AWS_ACCESS_KEY_ID,
      secretAccessKey: env.AWS_SECRET_ACCESS_KEY,
    },
    files: async () =>
      Object.fromEntries(
        await Promise.all((await keys()).map(async (key) => [relative('staging', key), await textOf(key)])),
      ),
  };
}

/** Starts the servers for this test file, and gives ways to make a new place that does not exist yet. */
export async function startPlaces() {
  const steps: (() => void | Promise<void>)[] = [];
  afterAll(async () => {
    for (const step of steps.reverse()) await step();
  });
  const defer = (step: (typeof steps)[number]) => steps.push(step);
  const servers = (await canStartFileServers())
    ? ([await startSftp(defer), await startFtp(defer)] as const)
    : undefined;
  beforeEach(({ task, skip }) => skip(!servers && /ftp/i.test(task.fullName), 'needs Linux and micromamba'));
  const under = (url: string, folder: string, login = {}): Place => {
    const own = `${randomUUID()}/out`;
    return { config: { path: `${url}/${own}`, ...login }, files: () => filesIn(join(folder, own)) };
  };
  const root = await tempFolder();
  return {
    folder: () => under(root, root),
    s3: bucket,
    sftp: () => under(servers![0].url, servers![0].folder, { hostKey: servers![0].hostKey }),
    ftp: () => under(servers![1].url, servers![1].folder),
    privateKey: servers?.[0].privateKey,
  };
}

/** The files that a reader sees. */
export async function published(place: Place): Promise<Record<string, string>> {
  return Object.fromEntries(
    Object.entries(await place.files())
      .filter(([path]) => !path.startsWith('_millrace/'))
      .sort(),
  );
}

import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MillraceError } from '#model';
import { FolderStore } from './folder-store.js';
import type { StagingStore } from './store.js';

/** `location` is `s3://bucket/prefix` or a folder. */
export async function openStaging(location: string): Promise<StagingStore> {
  const folder = stagingFolderOf(location);
  if (folder !== undefined) return new FolderStore(folder);
  const { S3Store } = await import('./s3-store.js');
  return new S3Store(location);
}

/** Returns the staging folder, or undefined if the location is unset or on S3. */
export function stagingFolderOf(location: string | undefined): string | undefined {
  if (!location || /^s3:\/\/[^/@:]+(\/|$)/.test(location)) return undefined;
  if (location.startsWith('file://')) return fileURLToPath(location);
  if (!location.includes('://')) return resolve(location);
  throw new MillraceError('invalid_config', 'MILLRACE_STAGING_URL must be s3://bucket/prefix or a folder');
}

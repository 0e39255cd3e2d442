import { MillraceError } from '#model';
import { type FilePlace, isFileServer } from '../settings.js';
import type { FileStore } from './file-store.js';
import { LocalFiles } from './local-files.js';

/**
 * Opens the place that a connection reads from. When `signal` aborts, running operations fail
 * promptly.
 */
export async function openStore(config: FilePlace, signal?: AbortSignal): Promise<FileStore> {
  if (isFileServer(config.path)) throw new MillraceError('invalid_config', 'files on SFTP and FTP cannot be read');
  if (!config.path.startsWith('s3://')) return new LocalFiles(config.path, signal);
  const { S3Files } = await import('./s3-files.js');
  return new S3Files(config, signal);
}

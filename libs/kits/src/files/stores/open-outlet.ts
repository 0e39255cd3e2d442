import type { FilePlace } from '../settings.js';
import { FolderOutlet } from './folder-outlet.js';
import { LocalFolders } from './local-folders.js';
import type { Outlet } from './outlet.js';

/**
 * Opens the place that a connection writes to. When `signal` aborts, running operations fail
 * promptly.
 */
export async function openOutlet(config: FilePlace, signal?: AbortSignal): Promise<Outlet> {
  switch (/^(\w+):\/\//.exec(config.path)?.[1]) {
    case 's3': {
      const [{ S3Outlet }, { S3Files }] = await Promise.all([import('./s3-outlet.js'), import('./s3-files.js')]);
      return new S3Outlet(new S3Files(config, signal));
    }
    case 'sftp':
      return new FolderOutlet(await (await import('./sftp-folders.js')).SftpFolders.connect(config, signal));
    case 'ftp':
      return new FolderOutlet(await (await import('./ftp-folders.js')).FtpFolders.connect(config, signal));
    default:
      return new FolderOutlet(new LocalFolders(config.path, signal));
  }
}

import { defineConnector } from '#connector-api';
import { fileSettingsSchema, MillraceError } from '#model';
import { isWebFile } from '#kits/files/settings';
import { openDestination } from '#kits/files/stores/open-destination';
import { openStore } from '#kits/files/stores/open-store';
import { fileSettings } from './settings.js';
import { FILE_CAPABILITIES } from '#kits/files/capabilities';
import { targetRefusals } from './target/refusals.js';

export default defineConnector({
  type: 'file',
  label: 'Files',
  about: 'A folder, S3, SFTP, FTP or HTTPS',
  kind: 'files',
  settings: fileSettings,
  contentSettings: Object.keys(fileSettingsSchema.shape),
  location: {
    schemes: ['s3', 'sftp', 'ftp', 'https'],
    takesAnyPath: true,
    locate: async (...given) => (await import('./locate.js')).locateFiles(...given),
  },
  async test(config) {
    const list = async (open: typeof openStore | typeof openDestination): Promise<void> => {
      const place = await open(config);
      await place.list('').finally(() => place.close());
    };
    if (config.usage === 'source' || isWebFile(config.path)) return list(openStore);
    // A target's folder need not exist yet. A path that is no folder may still be a file to read.
    await list(openDestination).catch((error: unknown) => {
      if (config.usage === 'target' || MillraceError.from(error).code !== 'not_found') throw error;
      return list(openStore);
    });
  },
  source: {
    readsFiles: true,
    uploads: {
      receive: async (...given) => (await import('./uploads.js')).receiveFile(...given),
      tablesOf: async (...given) => (await import('./uploads.js')).tablesOfFile(...given),
    },
    async open(config, signal) {
      const { FileSource } = await import('./file-source.js');
      return new FileSource(config, await openStore(config, signal), signal);
    },
  },
  target: {
    capabilities: FILE_CAPABILITIES,
    refusals: targetRefusals,
    async open(config, _access, signal) {
      const { FileTarget } = await import('./target/file-target.js');
      return new FileTarget(config, signal);
    },
  },
});

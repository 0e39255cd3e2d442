import { type ConnectionOf, type Connector, isFileServer } from '#model';
import { openOutlet } from '#kits/files/stores/open-outlet';
import { openStore } from '#kits/files/stores/open-store';
import { FILE_CAPABILITIES } from './target/capabilities.js';

export const file: Connector<ConnectionOf<'file'>> = {
  async test(config) {
    // A folder that is written to need not be there yet.
    const mustExist = config.usage === 'source' && !isFileServer(config.path);
    const place = await (mustExist ? openStore(config) : openOutlet(config));
    await place.list('').finally(() => place.close());
  },
  source: {
    async open(config, signal) {
      const { FileSource } = await import('./file-source.js');
      return new FileSource(config, await openStore(config, signal), signal);
    },
  },
  target: {
    capabilities: FILE_CAPABILITIES,
    async open(config, _access, signal) {
      const { FileTarget } = await import('./target/file-target.js');
      return new FileTarget(config, signal);
    },
  },
};

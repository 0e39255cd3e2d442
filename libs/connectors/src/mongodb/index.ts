import { defineConnector } from '#connector-api';
import { sourceRefusals, targetRefusals } from './refusals.js';
import { mongodbSettings } from './settings.js';
import { CAPABILITIES } from './target/capabilities.js';

export default defineConnector({
  type: 'mongodb',
  label: 'MongoDB',
  about: 'Database of documents',
  kind: 'database',
  settings: mongodbSettings,
  contentSettings: ['flatten'],
  location: { schemes: ['mongodb', 'mongodb+srv'], isOneSchema: true },
  source: {
    feeds: ['cdc'],
    refusals: sourceRefusals,
    async open(config, signal) {
      const [{ Server }, { MongoSource }] = await Promise.all([import('./server.js'), import('./source/source.js')]);
      return new MongoSource(await Server.connect(config, signal));
    },
  },
  target: {
    capabilities: CAPABILITIES,
    refusals: targetRefusals,
    async open(config, _access, signal) {
      const [{ Server }, { MongoTarget }] = await Promise.all([import('./server.js'), import('./target/target.js')]);
      return new MongoTarget(await Server.connect(config, signal));
    },
  },
});

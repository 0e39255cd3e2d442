import { defineConnector } from '#connector-api';
import { type ConfigProblem, incrementalOf, type MappingInput, problemsOf } from '#model';
import { sourceRules, sourceTableOf } from '#kits/http/refusals';
import { RESOURCES, whyNoCursor } from './resources.js';
import { mailchimpSettings } from './settings.js';

export default defineConnector({
  type: 'mailchimp',
  label: 'Mailchimp',
  about: 'Web service',
  kind: 'service',
  settings: mailchimpSettings,
  async test(config) {
    const { MailchimpApi } = await import('./api.js');
    await new MailchimpApi(config).accountId();
  },
  source: {
    refusals,
    async open(config, signal) {
      const [{ WebSource }, { mailchimpCatalog }] = await Promise.all([
        import('#kits/http/web-source'),
        import('./catalog.js'),
      ]);
      return new WebSource(mailchimpCatalog(config, signal));
    },
  },
});

function refusals(mapping: MappingInput): ConfigProblem[] {
  const table = sourceTableOf(mapping)?.toLowerCase();
  const resource = RESOURCES.find(({ name }) => name === table);
  const cursor = incrementalOf(mapping)?.column;
  const noCursor = resource && cursor && whyNoCursor(resource, cursor.toLowerCase());
  return problemsOf([
    ...sourceRules('Mailchimp', mapping, 'filter the rows once they are loaded'),
    ['source.table', table && !resource, `Mailchimp has the tables ${RESOURCES.map(({ name }) => name).join(', ')}`],
    ['incremental.column', noCursor, noCursor || ''],
  ]);
}

import { defineConnector, type Located, MillraceError } from '#connector-api';
import { restSettings } from './settings.js';

export default defineConnector({
  type: 'rest',
  label: 'REST API',
  about: 'Any service that answers in JSON',
  kind: 'service',
  settings: restSettings,
  contentSettings: Object.keys(restSettings.shape).filter((setting) => !['url', 'auth'].includes(setting)),
  location: { schemes: ['rest+https', 'rest+http'], locate },
  source: {
    identify: ({ url }) => url.replace(/\/+$/, ''),
    jsonTables: async (config, signal) => (await import('./rest-tables.js')).restTables(config, signal),
  },
});

/** Takes the last step of the address as the only resource, unless `resources` is given. */
function locate(location: string, _role: string, given: Record<string, unknown>): Located {
  const address = URL.parse(location.replace(/^rest\+/, ''));
  if (!address) throw new MillraceError('invalid_config', 'the URL is not valid');
  const { origin, pathname, searchParams, username, password } = address;
  const params = [...new Set(searchParams.keys())].map((name) => {
    const values = searchParams.getAll(name);
    return [name, values.length > 1 ? values : values[0]] as const;
  });
  const shared = {
    ...(params.length > 0 && { params: Object.fromEntries(params) }),
    ...(username && {
      auth: { type: 'basic', user: decodeURIComponent(username), password: decodeURIComponent(password) },
    }),
  };
  if (given.resources !== undefined) return { settings: { url: origin + pathname, ...shared } };
  const [, folder = '', path = ''] = /^(.*?)\/?([^/]*\/?)$/.exec(pathname) ?? [];
  const name = path.replace(/\.json$|\/$/, '').replace(/\W+/g, '_') || 'records';
  // They go into the resource, since the `params` of the command line would replace the connection's.
  const resource = { name, ...(path !== name && { path: path || '.' }), params: shared.params };
  return { settings: { url: origin + folder, auth: shared.auth, resources: [resource] }, table: name };
}

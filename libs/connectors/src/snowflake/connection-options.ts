import { createPrivateKey } from 'node:crypto';
import type { ConnectionOptions } from 'snowflake-sdk';
import { MillraceError } from '#model';
import { parseServerUrl } from '#kits/database/server-url';
import type { SnowflakeConfig } from './settings.js';

export function connectionOptions(config: SnowflakeConfig): ConnectionOptions {
  const url = parseServerUrl(config.url);
  const [database, schema] = url.database?.split('/') ?? [];
  const named = (name: 'warehouse' | 'role'): string | undefined =>
    config[name] ?? url.parameters.get(name) ?? undefined;
  const options = {
    account: (config.account ?? url.host).replace(/\.snowflakecomputing\.com$/i, ''),
    accessUrl: config.endpoint?.replace(/\/$/, ''),
    username: config.user ?? url.user,
    database: config.database ?? database,
    schema: config.schema ?? schema,
    warehouse: named('warehouse'),
    role: named('role'),
  };
  if (!options.username) throw new MillraceError('invalid_config', 'it needs a "user"');
  return {
    ...options,
    ...credentials(config, config.password ?? url.password),
    application: 'Millrace',
    rowMode: 'array',
    fetchAsString: ['Number', 'Boolean'],
    representNullAsStringNull: false,
    // Millrace retries the whole step. The SDK's own retries would take minutes to report a closed
    // port.
    sfRetryMaxLoginRetries: 0,
  };
}

function credentials({ privateKey: key, passphrase }: SnowflakeConfig, password: string): ConnectionOptions {
  if (key === undefined) {
    if (!password) throw new MillraceError('invalid_config', 'it needs a "privateKey" or a "password"');
    return { password };
  }
  try {
    const privateKey = createPrivateKey({ key, passphrase: passphrase ?? '' }).export({ format: 'pem', type: 'pkcs8' });
    return { authenticator: 'SNOWFLAKE_JWT', privateKey: String(privateKey) };
  } catch {
    throw new MillraceError(
      'invalid_config',
      '"privateKey" is not a key in PEM text, or "passphrase" does not open it',
    );
  }
}

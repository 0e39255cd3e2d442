import type { ConnectionAttributes } from 'oracledb';
import { isLocalHost, MillraceError } from '#model';
import { parseServerUrl } from '#kits/database/server-url';
import type { OracleConfig } from './settings.js';

export function loginOf(config: OracleConfig): ConnectionAttributes {
  const url = parseServerUrl(config.url);
  const host = config.host ?? url.host;
  const sid = config.sid ?? (config.database ? undefined : url.parameters.get('sid'));
  const service = config.database ?? (config.sid ? undefined : url.database);
  const { mode = 'verify-full', ca, cert, key } = config.tls ?? { mode: isLocalHost(host) ? 'disable' : 'verify-full' };
  const problems: [found: unknown, message: string][] = [
    [[...url.parameters.keys()].some((name) => name !== 'sid'), 'the url takes only the parameter sid'],
    [!sid === !service, 'it needs either a service name, as "database" or the path of the url, or "sid"'],
    // These values go into a connect descriptor, which has no quoting.
    [
      !/^[\w.:-]+$/.test(host) || /[^\w.$#-]/.test(sid ?? service ?? ''),
      'its host, service name or sid holds a character that none can have',
    ],
    [mode === 'require', 'the driver always checks the certificate, so tls.mode is "verify-full" or "disable"'],
    [
      (ca ?? cert) && !(cert && key),
      'the driver takes tls.ca only with tls.cert and tls.key; name a lone authority in NODE_EXTRA_CA_CERTS',
    ],
  ];
  const [, problem] = problems.find(([found]) => found) ?? [];
  if (problem) throw new MillraceError('invalid_config', problem);
  const address = `(PROTOCOL=${mode === 'disable' ? 'TCP' : 'TCPS'})(HOST=${host})(PORT=${config.port ?? url.port ?? 1521})`;
  return {
    user: config.user ?? url.user,
    password: config.password ?? url.password,
    connectString: `(DESCRIPTION=(ADDRESS=${address})(CONNECT_DATA=(${sid ? `SID=${sid}` : `SERVICE_NAME=${service}`})))`,
    walletContent: key && [key, cert, ca].join('\n'),
    sslServerDNMatch: true,
    program: 'millrace',
    // The two timeouts are in seconds. `expireTime` is the minutes between probes of an idle
    // connection.
    transportConnectTimeout: 10,
    connectTimeout: 15,
    expireTime: 1,
  };
}

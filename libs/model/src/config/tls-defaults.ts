/** Traffic to such a host, or to a Unix socket, crosses no network, and so needs no TLS by default. */
export function isLocalHost(host: string): boolean {
  return ['localhost', '127.0.0.1', '::1'].includes(host.toLowerCase()) || host.startsWith('/');
}

/** Whether to turn TLS on for a PostgreSQL URL that does not mention it. `PGHOST` and `PGSSLMODE` are respected. */
export function postgresNeedsTls(host: string | null | undefined): boolean {
  const { PGHOST, PGSSLMODE } = process.env;
  return !PGSSLMODE && !isLocalHost(host || PGHOST || 'localhost');
}

export const TLS_ADVICE = 'tls.ca names an authority to trust, and tls.mode "require" or "disable" does without checks';

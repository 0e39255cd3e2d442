import { MillraceError } from '#model';

export interface ServerUrl {
  host: string;
  port?: number;
  database?: string;
  user: string;
  password: string;
  parameters: URLSearchParams;
}

/** Parses a database URL. Its errors show no part of the URL, which may contain a password. */
export function parseServerUrl(text = 'none://'): ServerUrl {
  try {
    const url = new URL(text);
    // An "@" after the host means that part of the password was parsed as the host or database, which an error would
    // then show.
    if (!`${url.pathname}${url.search}${url.hash}`.includes('@')) {
      return {
        host: decodeURIComponent(url.hostname).replace(/^\[(.*)\]$/, '$1'),
        port: Number(url.port) || undefined,
        database: decodeURIComponent(url.pathname.slice(1)) || undefined,
        user: decodeURIComponent(url.username),
        password: decodeURIComponent(url.password),
        parameters: url.searchParams,
      };
    }
  } catch {
    // The parser's error is dropped, because it contains the whole URL.
  }
  throw new MillraceError(
    'invalid_config',
    'the url is not valid; percent-encode special characters in its password, or give "password" apart',
  );
}

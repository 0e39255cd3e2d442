import { TextDecoder } from '@exodus/bytes/encoding.js';
import { MillraceError } from '#connector-api';
import type { HttpClient, Reply } from '#connector-api/web';

/** How the replies of a connection are read. */
export interface ReplySettings {
  http: HttpClient;
  megabytes: number;
  encoding?: string;
}

/**
 * Yields a reply's text as it arrives. Its own charset is not trusted: JSON is UTF-8, and servers often name their
 * default charset all the same, which would garble the text without an error.
 */
export async function* textOfReply(
  { body, headers }: Reply,
  { megabytes, encoding }: ReplySettings,
): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const decode = (piece?: Uint8Array): string => {
    try {
      return decoder.decode(piece, { stream: piece !== undefined });
    } catch {
      if (!piece) throw cutShort();
      throw new MillraceError(
        'service_error',
        `the reply (${headers.get('content-type') ?? 'of no type'}) is not valid ${decoder.encoding}; ` +
          `if it is JSON, set "encoding" to the service's own, such as windows-1252`,
      );
    }
  };
  let size = 0;
  for await (const piece of body) {
    if ((size += piece.length) > megabytes * 1e6) {
      throw new MillraceError(
        'service_error',
        `a reply had not ended after ${megabytes} MB; ask for smaller pages, or raise "maxReplyMegabytes"`,
      );
    }
    yield decode(piece);
  }
  yield decode();
}

export function cutShort(): MillraceError {
  return new MillraceError('connection_failed', 'the reply ends before its JSON does');
}

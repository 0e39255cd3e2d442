import { isAscii, isUtf8 } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { MillraceError } from '#connector-api';
import type { Reply } from '#connector-api/web';

/** No character of UTF-8 has more bytes after its first. */
const MOST_CONTINUATIONS = 3;

/** Yields a reply's text as it arrives. */
export async function* textOfReply({ body, headers }: Reply, megabytes: number): AsyncGenerator<string> {
  const [, declared = 'utf-8'] = /charset="?([\w-]+)/i.exec(headers.get('content-type') ?? '') ?? [];
  // These write other characters with the bytes of ASCII.
  let decoder = /^(utf-16|iso-2022)/i.test(declared) ? decoderOf(declared) : undefined;
  let undecided = Buffer.alloc(0);
  const decode = (piece?: Uint8Array): string => {
    let bytes = piece;
    if (!decoder) {
      const all = undecided.length > 0 || !piece ? Buffer.concat([undecided, piece ?? Buffer.alloc(0)]) : piece;
      if (isAscii(all)) return Buffer.from(all.buffer, all.byteOffset, all.length).toString('latin1');
      const isCutOff = all.findIndex((byte) => byte > 0x7f) >= all.length - MOST_CONTINUATIONS;
      if (piece && isCutOff) return ((undecided = Buffer.from(all)), '');
      // JSON is UTF-8, and servers often name their default charset all the same.
      [decoder, bytes] = [decoderOf((piece ? beginsAsUtf8(all) : isUtf8(all)) ? 'utf-8' : declared), all];
    }
    try {
      return decoder.decode(bytes, { stream: piece !== undefined });
    } catch {
      throw piece ? new MillraceError('service_error', `the reply is not text in ${decoder.encoding}`) : cutShort();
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

/** The bytes may end within a character. */
function beginsAsUtf8(bytes: Uint8Array): boolean {
  for (let cut = 0; cut <= MOST_CONTINUATIONS; cut++) if (isUtf8(bytes.subarray(0, bytes.length - cut))) return true;
  return false;
}

function decoderOf(charset: string): TextDecoder {
  try {
    return new TextDecoder(charset, { fatal: true });
  } catch {
    return new TextDecoder('utf-8', { fatal: true });
  }
}

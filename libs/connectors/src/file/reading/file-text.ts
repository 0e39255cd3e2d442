import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { type FileSettings, MillraceError } from '#model';
import type { Content } from './file-bytes.js';

/** How much of a file is searched for its layout. */
export const HEAD_LENGTH = 1_000_000;

/** One pass over a file as text. */
export class FileText implements AsyncIterable<string> {
  /** Known once the first piece has been read. A byte order mark overrules the setting. */
  encoding?: string;
  private readonly pieces: AsyncGenerator<string>;
  private peeked = '';

  constructor(bytes: Content, settings: FileSettings) {
    this.pieces = this.read(bytes, settings);
  }

  /**
   * Returns at least the first `length` characters, or all of a shorter file, without consuming
   * them.
   */
  async peek(length: number): Promise<string> {
    while (this.peeked.length < length) {
      const piece = await this.pieces.next();
      if (piece.done) break;
      this.peeked += piece.value;
    }
    return this.peeked;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<string> {
    yield this.peeked;
    yield* this.pieces;
  }

  async close(): Promise<void> {
    await this.pieces.return(undefined);
  }

  private async *read(bytes: Content, settings: FileSettings): AsyncGenerator<string> {
    try {
      const pieces = decode(bytes.open(), settings, (encoding) => (this.encoding = encoding));
      for await (const text of pieces) yield refuseBinary(text);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      const line = await lineOfInvalidBytes(decode(bytes.open(), { ...settings, replaceInvalid: true }));
      throw new MillraceError(
        'bad_file',
        `line ${line} is not valid ${settings.encoding ?? 'utf-8'}; ` +
          `set "encoding" to the file's own, such as windows-1252, or set "replaceInvalid"`,
      );
    }
  }
}

/** Decodes the bytes. Throws a TypeError at bytes that are invalid in the encoding. */
async function* decode(
  pieces: AsyncIterable<Uint8Array>,
  settings: FileSettings,
  onEncoding?: (name: string) => void,
): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const bytes of pieces) {
    decoder ??= new TextDecoder(getBOMEncoding(bytes) ?? settings.encoding, { fatal: !settings.replaceInvalid });
    onEncoding?.(decoder.encoding);
    yield decoder.decode(bytes, { stream: true });
  }
  if (decoder) yield decoder.decode();
}

function refuseBinary(text: string): string {
  if (!text.includes('\0')) return text;
  throw new MillraceError(
    'bad_file',
    'is not text, since it holds NUL bytes; if it is UTF-16 without a byte order mark, set "encoding"',
  );
}

async function lineOfInvalidBytes(pieces: AsyncIterable<string>): Promise<number> {
  let line = 1;
  for await (const text of pieces) {
    const [valid = ''] = refuseBinary(text).split('\uFFFD', 1);
    line += valid.split('\n').length - 1;
    if (valid.length < text.length) break;
  }
  return line;
}

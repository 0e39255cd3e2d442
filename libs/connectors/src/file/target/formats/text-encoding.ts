import { normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { createMultibyteEncoder } from '@exodus/bytes/multi-byte.js';
import { createSinglebyteEncoder } from '@exodus/bytes/single-byte.js';
import { utf16fromString } from '@exodus/bytes/utf16.js';
import { type FileSettings, MillraceError, showValue } from '#model';

type Encoder = (text: string) => Uint8Array;

const UNICODE: Record<string, Encoder> = {
  'utf-8': (text) => Buffer.from(text),
  'utf-16le': (text) => utf16fromString(text, 'uint8-le'),
  'utf-16be': (text) => utf16fromString(text, 'uint8-be'),
};

const MULTIBYTE = ['big5', 'euc-jp', 'euc-kr', 'gb18030', 'gbk', 'iso-2022-jp', 'shift_jis'];

export class TextEncoding {
  readonly name: string;
  /** The byte order mark that a file begins with, or nothing if the encoding needs none. */
  readonly byteOrderMark: string;
  private readonly encoder: Encoder;
  private readonly known = new Map<string, boolean>();
  private replaced = 0;

  constructor(private readonly settings: FileSettings) {
    this.name = normalizeEncoding(settings.encoding ?? 'utf-8') ?? 'utf-8';
    this.byteOrderMark = this.name.startsWith('utf-16') ? '\uFEFF' : '';
    this.encoder =
      UNICODE[this.name] ??
      (MULTIBYTE.includes(this.name) ? createMultibyteEncoder : createSinglebyteEncoder)(this.name);
  }

  encode(text: string): Uint8Array {
    if (this.name in UNICODE) return this.encoder(text);
    return this.encoder(text.replace(/[^ -~\r\n]/gu, (character) => this.orReplacement(character)));
  }

  warnings(): string[] {
    return this.replaced === 0 ? [] : [`characters that ${this.name} lacks were written as "?": ${this.replaced}`];
  }

  private orReplacement(character: string): string {
    if (!this.known.has(character)) this.known.set(character, this.survives(character));
    if (this.known.get(character)) return character;
    if (!this.settings.replaceInvalid) {
      const remedy = 'set another "encoding", or "replaceInvalid"';
      throw new MillraceError('bad_value', `${this.name} has no character ${showValue(character)}; ${remedy}`);
    }
    this.replaced++;
    return '?';
  }

  /**
   * Whether the character survives a round trip. Some encodings substitute another, as Shift JIS
   * does for a yen sign.
   */
  private survives(character: string): boolean {
    try {
      return new TextDecoder(this.name).decode(this.encoder(character)) === character;
    } catch {
      return false;
    }
  }
}

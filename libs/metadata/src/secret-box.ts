import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import { MillraceError } from '#model';

const VERSION = 'v1';
const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG = { authTagLength: 16 };

/**
 * Encrypts JSON as `v1.<key id>.<nonce>.<ciphertext>.<tag>`. The key id tells a wrong key from damage, and says which
 * of several keys applies. `subject` is authenticated too, so an envelope cannot be moved to another record.
 */
export class SecretBox {
  /** The prefix of every envelope that the current key encrypts. */
  readonly prefix: string;
  private readonly keysById: Map<string, Buffer>;

  /** `oldKeys` are used only to decrypt. */
  constructor(
    private readonly key: Buffer,
    oldKeys: Buffer[] = [],
  ) {
    this.prefix = `${VERSION}.${idOf(key)}.`;
    this.keysById = new Map([...oldKeys, key].map((known) => [idOf(known), known]));
  }

  seal(subject: string, value: unknown): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.key, nonce, TAG).setAAD(Buffer.from(subject));
    const ciphertext = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    const parts = [nonce, ciphertext, cipher.getAuthTag()].map((part) => part.toString('base64url'));
    return this.prefix + parts.join('.');
  }

  open<T>(subject: string, envelope: string): T {
    const [version, keyId = '', ...parts] = envelope.split('.');
    if (version !== VERSION) {
      throw new MillraceError('invalid_config', `${subject} was encrypted by a newer version of Millrace`);
    }
    const key = this.keysById.get(keyId);
    if (!key) {
      const message = `MILLRACE_SECRET_KEY is not the key that encrypted ${subject}; every process needs that key, there or in MILLRACE_OLD_SECRET_KEYS`;
      throw new MillraceError('invalid_config', message);
    }
    const part = (index: number): Buffer => Buffer.from(parts[index] ?? '', 'base64url');
    try {
      const decipher = createDecipheriv(CIPHER, key, part(0), TAG).setAAD(Buffer.from(subject));
      decipher.setAuthTag(part(2));
      return JSON.parse(Buffer.concat([decipher.update(part(1)), decipher.final()]).toString()) as T;
    } catch {
      throw new MillraceError('internal', `${subject} is damaged in the metadata database`);
    }
  }
}

function idOf(key: Buffer): string {
  return createHmac('sha256', key).update('millrace key id').digest('hex').slice(0, 8);
}

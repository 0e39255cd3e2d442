import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { codeOf, messageOf, MillraceError } from '#model';

const MAX_BYTES = 5 * 1024 * 1024;

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text; save it as UTF-8',
};

/** Reads a UTF-8 file of the project, and turns its line ends into LF. */
export async function readText(file: string): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(file, { end: MAX_BYTES }));
    if (bytes.length > MAX_BYTES) throw new Error('it is larger than 5 MiB');
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new MillraceError('invalid_config', `cannot read ${file}: ${CAUSES[codeOf(error)] ?? messageOf(error)}`);
  }
}

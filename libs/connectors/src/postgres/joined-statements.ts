import type pg from 'pg';
import { MillraceError } from '#model';
import type { Row } from '#sql';

export type Results = pg.QueryArrayResult<Row>[];

const END_OF_TEXT = '_millrace_end_of_text';

/** Sends texts as one message, and returns the results of each. A text may have several statements. */
export async function sendJoined(texts: string[], send: (text: string) => Promise<Results>): Promise<Results[]> {
  // The server gives one flat list of results, so a marker follows each text whose number of statements is unknown.
  const isMarked = (text: string): boolean => text.includes(';');
  const results = await send(
    texts.map((text) => (isMarked(text) ? `${text}\n;SELECT 1 AS ${END_OF_TEXT}` : text)).join('\n;\n'),
  );
  let next = 0;
  const split = texts.map((text) => {
    const first = next++;
    if (!isMarked(text)) return results.slice(first, next);
    while (next <= results.length && results[next - 1]?.fields[0]?.name !== END_OF_TEXT) next++;
    return results.slice(first, next - 1);
  });
  if (next !== results.length) throw new MillraceError('internal', 'the results do not match the statements');
  return split;
}

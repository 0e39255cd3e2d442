/**
 * Parses JSON and keeps every digit of long numbers, which `JSON.parse` rounds. Put the numbers into a row as they are.
 */
export async function parseJson<T = unknown>(text: string): Promise<T> {
  // The parser is imported late, since every connector loads this module at startup.
  const { parse } = await import('lossless-json');
  return parse(text) as T;
}

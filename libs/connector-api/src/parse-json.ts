/** Like `JSON.parse`, which rounds long numbers, but keeps every digit. Put the numbers into a row as they are. */
export async function parseJson<T = unknown>(text: string): Promise<T> {
  // Only now, since every connector loads this entry.
  const { parse } = await import('lossless-json');
  return parse(text) as T;
}

const LINK = /<([^<>]*)>((?:\s*;\s*[\w*-]+\s*=\s*(?:"[^"]*"|[^\s;,"]*))*)/g;
const POSITION_PARAMETER = /^(?!.*(size|per|limit|after|before|token|date|time)).*(page|offset|skip|start)/i;
const PRINTABLE = /^[ -~]+$/;

/** A parameter or a step of a path by which a reply leads to the next page. */
export type PointerPart = [name: string, value: string];

/** Finds the next page in a Link header, as RFC 8288 writes it. */
export function nextLinkIn(header: string): string | undefined {
  return [...header.matchAll(LINK)].find(([, , attributes = '']) => {
    const [, quoted, bare] = /;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))/i.exec(attributes) ?? [];
    return (quoted ?? bare ?? '').toLowerCase().split(/\s+/).includes('next');
  })?.[1];
}

export function partsOf({ pathname, searchParams }: URL): PointerPart[] {
  return [...pathname.split('/').map((step, at): PointerPart => [String(at), step]), ...searchParams];
}

export function isNamedAsPosition([name, value]: PointerPart): boolean {
  return POSITION_PARAMETER.test(name) && /^\d+$/.test(value);
}

/** Lists the numbers that a pointer holds. Many a cursor is only an offset in Base64, as in `arrayconnection:99`. */
export function numbersIn([, value]: PointerPart): number[] {
  if (/^\d+$/.test(value)) return [Number(value)];
  const decoded = Buffer.from(value, 'base64').toString('latin1');
  return PRINTABLE.test(decoded) ? (decoded.match(/\d+/g) ?? []).map(Number) : [];
}

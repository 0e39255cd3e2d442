const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

/** The characters that XML 1.0 cannot contain, even as character references. */
export const NOT_IN_XML = /[^\t\n\r -\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u;

/** Escapes text for an element. CR is escaped too, since a parser would turn it into LF. */
export function xmlText(text: string): string {
  return text.replace(/[&<>\r]/g, entityOf);
}

export function xmlAttribute(text: string): string {
  return `"${text.replace(/[&<>"\t\n\r]/g, entityOf)}"`;
}

function entityOf(character: string): string {
  return ENTITIES[character] ?? `&#${character.charCodeAt(0)};`;
}

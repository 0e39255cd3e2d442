export interface PageRequest {
  limit: number;
  /** The `next` of the page before. */
  after?: string;
}

export interface Page<T> {
  items: T[];
  next: string | null;
}

/** Makes a page from the rows of a query for `limit + 1` items. The extra item shows that there is another page. */
export function pageOf<T>(found: T[], limit: number, cursorOf: (item: T) => string): Page<T> {
  const items = found.slice(0, limit);
  const last = items.at(-1);
  return { items, next: last !== undefined && found.length > limit ? cursorOf(last) : null };
}

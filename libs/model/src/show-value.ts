/** Formats a value for a message, and cuts a long one short. */
export function showValue(value: string | null | undefined): string {
  if (value === null || value === undefined) return 'NULL';
  return JSON.stringify(value.length > 200 ? `${value.slice(0, 200)}…` : value);
}

/** How many rejected rows an error shows. */
export const SHOWN_REJECTS = 3;
const SHOWN_COLUMNS = 8;

export interface ShownReject {
  reason: string;
  column: string | null;
  /** The row as a JSON object of texts. Masks were applied before staging, so it holds no value that they hide. */
  values: string | null;
}

/**
 * Describes rejected rows for an error that rolls back the rejects table, after which the user has no other way to find
 * them.
 */
export function showRejects(rejects: ShownReject[], key: string[]): string {
  const shown = rejects.map(({ reason, column, values }) => {
    const row = JSON.parse(values ?? '{}') as Record<string, string | null>;
    const names = [...new Set([...key, column ?? '', ...Object.keys(row)])].filter((name) => Object.hasOwn(row, name));
    const pairs = names.slice(0, SHOWN_COLUMNS).map((name) => `${name} = ${showValue(row[name])}`);
    if (names.length > SHOWN_COLUMNS) pairs.push('…');
    return `${column ? `column "${column}": ` : ''}${reason} (${pairs.join(', ')})`;
  });
  return `the first of them: ${shown.join('; ')}`;
}

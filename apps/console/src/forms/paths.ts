export type Fields = Record<string, unknown>;

/** Keys and indexes joined by dots, such as `columns.0.name`. The empty path is the root. */
export type Path = string;

/** Stands for a dot that is part of a key, as in the query parameter `page.size`. */
const DOT_IN_KEY = '\u2024';

export function stepsOf(path: Path): string[] {
  return path === '' ? [] : path.split('.').map((step) => step.replaceAll(DOT_IN_KEY, '.'));
}

export function below(path: Path, step: string | number): Path {
  const escaped = String(step).replaceAll('.', DOT_IN_KEY);
  return path === '' ? escaped : `${path}.${escaped}`;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(root: unknown, path: Path): unknown {
  return stepsOf(path).reduce((value, step) => (value as Fields | null | undefined)?.[step], root);
}

export function textIn(fields: unknown, path: Path): string | undefined {
  const value = valueAt(fields, path);
  return typeof value === 'string' ? value : undefined;
}

export function listIn(fields: unknown, path: Path): Fields[] {
  const value = valueAt(fields, path);
  return Array.isArray(value) ? value.map((item) => (isFields(item) ? item : {})) : [];
}

/**
 * Returns a copy with one value changed. `undefined` removes the key, and any object that becomes empty as a result.
 */
export function withValue(root: Fields, path: Path, value: unknown): Fields {
  return (replaced(root, stepsOf(path), value) ?? {}) as Fields;
}

function replaced(holder: unknown, [step, ...rest]: string[], value: unknown): unknown {
  if (step === undefined) return value;
  if (Array.isArray(holder) && /^\d+$/.test(step)) {
    return holder.map((item, index) => (index === Number(step) ? (replaced(item, rest, value) ?? {}) : item));
  }
  const fields = isFields(holder) ? holder : {};
  const inner = replaced(fields[step], rest, value);
  if (inner === undefined && !(step in fields)) return holder;
  const entries = Object.entries({ ...fields, [step]: inner }).filter(([, kept]) => kept !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Compares two values deeply, ignoring the order of keys. */
export function isSame(a: unknown, b: unknown): boolean {
  const sorted = (_: string, value: unknown): unknown =>
    isFields(value) ? Object.fromEntries(Object.entries(value).sort(([x], [y]) => (x < y ? -1 : 1))) : value;
  return JSON.stringify(a, sorted) === JSON.stringify(b, sorted);
}

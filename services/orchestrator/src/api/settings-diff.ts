import type { ConfigPath } from '#model';

/** Lists every text, number, boolean and null in the settings, by the JSON text of its path. */
export function leavesOf(settings: unknown): Map<string, unknown> {
  const leaves = new Map<string, unknown>();
  const visit = (value: unknown, path: ConfigPath): void => {
    if (Array.isArray(value)) value.forEach((item, index) => visit(item, [...path, index]));
    else if (isObject(value)) for (const [key, part] of Object.entries(value)) visit(part, [...path, key]);
    else if (value !== undefined) leaves.set(JSON.stringify(path), value);
  };
  visit(settings, []);
  return leaves;
}

/** The paths of the values that were added, changed or removed. */
export function changedPaths(before: unknown, after: unknown): ConfigPath[] {
  const [old, current] = [leavesOf(before), leavesOf(after)];
  return [...new Set([...current.keys(), ...old.keys()])]
    .filter((path) => old.get(path) !== current.get(path))
    .map((path) => JSON.parse(path) as ConfigPath);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export interface ColumnMatch {
  name: string;
  sourceColumn: string;
}

/**
 * Pairs each target column that the source lacks with the one source column whose name differs only in letter case
 * and punctuation, such as `order_id` with `OrderID`. Where that is ambiguous, it pairs nothing.
 */
export function matchColumns(source: string[], target: string[]): ColumnMatch[] {
  const bare = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
  const alike = (name: string, among: string[]): string[] => among.filter((other) => bare(other) === bare(name));
  const [sourceOnly, targetOnly] = [without(source, target), without(target, source)];
  return targetOnly.flatMap((name) => {
    const [sourceColumn, ...rivals] = alike(name, sourceOnly);
    const isClear = sourceColumn !== undefined && rivals.length === 0 && alike(name, targetOnly).length === 1;
    return isClear && bare(name) !== '' ? { name, sourceColumn } : [];
  });
}

function without(names: string[], others: string[]): string[] {
  return names.filter((name) => !others.includes(name));
}

import { type Fields, listIn, textIn } from '../../forms/paths';
import { outlineOf } from './outline';
import type { Output, OutputColumn } from './outputs';
import { isSameName, type Reference } from './relations';

/** Finds the column that masks this column of a source. */
export function maskedCopyOf({ columns }: Output, { owner, column }: Reference): OutputColumn | undefined {
  return columns.find(
    ({ settings, isCopy, uses: [used] }) => settings.mask && isCopy && used?.owner === owner && used.column === column,
  );
}

/** Names the columns that `stored` masks, and whose raw values `draft` may load. It asks no database. */
export function unmaskedColumns(stored: Fields, draft: Fields): string[] {
  // A step may pass on a raw value that a target masks, so steps and targets are compared apart.
  const names = ['steps', 'target'].flatMap((kind) => {
    const outputsOf = (mapping: Fields): Output[] =>
      outlineOf(mapping, { quotes: {}, tables: {} }).outputs.filter(({ path }) => path.startsWith(kind));
    const rawLoadsIn = (mapping: Fields, masked: OutputColumn): number =>
      outputsOf(mapping).filter((output) => loadsRaw(mapping, output, masked)).length;
    return outputsOf(stored)
      .flatMap(({ columns }) => columns)
      .filter((column) => column.settings.mask && rawLoadsIn(draft, column) > rawLoadsIn(stored, column))
      .map(({ name }) => name);
  });
  return [...new Set(names)];
}

/** Returns the name of the source's column that a column copies, or else its own. */
function originOf({ name, settings, isCopy, uses: [used] }: OutputColumn): string {
  return (isCopy ? used?.column : undefined) ?? textIn(settings, 'sourceColumn') ?? name;
}

function loadsRaw(mapping: Fields, { columns, passesThrough, listPath }: Output, masked: OutputColumn): boolean {
  const origin = originOf(masked);
  const isAlike = (column: OutputColumn): boolean =>
    isSameName(column.name, masked.name) || isSameName(originOf(column), origin);
  const isListed = [...listIn(mapping, 'columns'), ...listIn(mapping, listPath)].some((settings) =>
    [textIn(settings, 'name'), textIn(settings, 'sourceColumn')].some((name) => isSameName(name, origin)),
  );
  return columns.some((column) => !column.settings.mask && isAlike(column)) || (passesThrough && !isListed);
}

import { isDeepStrictEqual } from 'node:util';
import { dateFormatOf, type FileReading } from '#model';
import type { FileOutline } from './format-reader.js';
import type { NamedFile } from './format-readers.js';

const ISO_DATE = '%Y-%m-%d';

/** Says how a table's files were read. A layout is given only if all of them share it. */
export function describeReading(
  files: (FileOutline & NamedFile)[],
  columns: { name: string; type: string; spelling?: string }[],
): FileReading {
  const layout = files[0]?.layout;
  // A sheet's cells and Parquet's values have types of their own, and are not spelled in any way.
  const isText = files.every(({ format }) => format === 'delimited' || format === 'fixed');
  return {
    ...(files.every((file) => isDeepStrictEqual(file.layout, layout)) && layout),
    dates: columns.flatMap(({ name, type, spelling = isText ? ISO_DATE : undefined }) =>
      spelling && /^(DATE|TIMESTAMP)/.test(type) ? { column: name, format: dateFormatOf(spelling) } : [],
    ),
    decimals: columns.flatMap(({ name, type, spelling }) =>
      spelling && isText && /^(DECIMAL|DOUBLE)/.test(type) ? { column: name, mark: spelling } : [],
    ),
  };
}

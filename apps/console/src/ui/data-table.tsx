import { Table, VisuallyHidden } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { PageButtons } from './pager';

export interface TableColumn<Row> {
  title: string;
  /** Content to show in place of the title. With null, the title is only for screen readers. */
  head?: ReactNode;
  cell: (row: Row, index: number) => ReactNode;
  right?: boolean;
  width?: number | string;
}

interface DataTableProps<Row> {
  label: string;
  rows: Row[];
  columns: (TableColumn<Row> | false)[];
  keyOf?: (row: Row) => string;
  maxHeight?: number;
  /** Splits the rows into pages, for rows that are slow to render. Adding one row turns to the last page. */
  pageSize?: number;
  /** Shown in place of a table with no rows. */
  empty?: ReactNode;
}

export function DataTable<Row>({
  label,
  rows,
  columns,
  keyOf,
  maxHeight,
  pageSize = Number.MAX_SAFE_INTEGER,
  empty,
}: DataTableProps<Row>): ReactNode {
  const pages = Math.max(1, Math.ceil(rows.length / pageSize));
  const [place, setPlace] = useState({ page: 0, rows: rows.length });
  if (place.rows !== rows.length)
    setPlace({ page: rows.length === place.rows + 1 ? pages - 1 : place.page, rows: rows.length });
  const page = Math.min(place.page, pages - 1);
  const first = page * pageSize;
  if (rows.length === 0 && empty) return empty;
  const shown = columns.filter((column) => column !== false);
  return (
    <>
      <div className="scrolls" style={{ maxHeight }} tabIndex={0} role="group" aria-label={label}>
        <Table highlightOnHover stickyHeader={maxHeight !== undefined} aria-label={label}>
          <Table.Thead>
            <Table.Tr>
              {shown.map(({ title, head = title, right, width }, at) => (
                <Table.Th key={at} w={width} ta={right ? 'right' : undefined}>
                  {head ?? <VisuallyHidden>{title}</VisuallyHidden>}
                </Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {rows.slice(first, first + pageSize).map((row, index) => (
              <Table.Tr key={keyOf?.(row) ?? first + index}>
                {shown.map(({ cell, right }, at) => (
                  <Table.Td key={at} ta={right ? 'right' : undefined} className={right ? 'one-line' : undefined}>
                    {cell(row, first + index)}
                  </Table.Td>
                ))}
              </Table.Tr>
            ))}
          </Table.Tbody>
        </Table>
      </div>
      <PageButtons
        page={page}
        pages={pages}
        hasNext={page + 1 < pages}
        turn={(step) => setPlace({ ...place, page: page + step })}
      />
    </>
  );
}

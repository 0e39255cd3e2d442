import { Table, VisuallyHidden } from '@mantine/core';
import { Fragment, type ReactNode, useState } from 'react';
import { PageButtons } from './pager';

export interface TableColumn<Row> {
  title: string;
  /** Content to show in place of the title. With null, the title is only for screen readers. */
  head?: ReactNode;
  cell: (row: Row, index: number) => ReactNode;
  right?: boolean;
  width?: number | string;
  /** For a checkbox, which keeps its place beside the row on a narrow screen. */
  isControl?: boolean;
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
  /** For the rows of a user's table, which scroll on a narrow screen. Other tables become a list of cards there. */
  isGrid?: boolean;
  /** Gives what an opened row shows below itself, across all columns. */
  detailsOf?: (row: Row) => ReactNode;
}

export function DataTable<Row>({
  label,
  rows,
  columns,
  keyOf,
  maxHeight,
  pageSize = Number.MAX_SAFE_INTEGER,
  empty,
  isGrid,
  detailsOf,
}: DataTableProps<Row>): ReactNode {
  const pages = Math.max(1, Math.ceil(rows.length / pageSize));
  const [place, setPlace] = useState({ page: 0, rows: rows.length });
  if (place.rows !== rows.length)
    setPlace({ page: rows.length === place.rows + 1 ? pages - 1 : place.page, rows: rows.length });
  const page = Math.min(place.page, pages - 1);
  const first = page * pageSize;
  if (rows.length === 0 && empty) return empty;
  const shown = columns.filter((column) => column !== false);
  const leading = shown.findIndex(({ isControl }) => !isControl);
  return (
    <>
      <div className="scrolls" style={{ maxHeight }} tabIndex={0} role="group" aria-label={label}>
        <Table
          highlightOnHover
          stickyHeader={maxHeight !== undefined}
          aria-label={label}
          data-stacks={isGrid ? undefined : ''}
        >
          <Table.Thead>
            <Table.Tr>
              {shown.map(({ title, head = title, right, width, isControl }, at) => (
                <Table.Th key={at} data-control={isControl} w={width} ta={right ? 'right' : undefined}>
                  {head ?? <VisuallyHidden>{title}</VisuallyHidden>}
                </Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {rows.slice(first, first + pageSize).map((row, index) => (
              <Fragment key={keyOf?.(row) ?? first + index}>
                <Table.Tr>
                  {shown.map(({ title, head, cell, right, isControl }, at) => (
                    <Table.Td
                      key={at}
                      data-title={head === undefined && at > leading ? title : undefined}
                      data-control={isControl}
                      ta={right ? 'right' : undefined}
                      className={right ? 'one-line' : undefined}
                    >
                      <div>{cell(row, first + index)}</div>
                    </Table.Td>
                  ))}
                </Table.Tr>
                {detailsOf?.(row) && (
                  <Table.Tr bg="var(--page)">
                    <Table.Td colSpan={shown.length}>{detailsOf(row)}</Table.Td>
                  </Table.Tr>
                )}
              </Fragment>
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

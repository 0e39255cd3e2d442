import { Table, VisuallyHidden } from '@mantine/core';
import type { ReactNode } from 'react';

export interface TableColumn<Row> {
  title: string;
  /** In place of the title. With null, the title is only for screen readers. */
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
  /** Shown in place of a table with no rows. */
  empty?: ReactNode;
}

export function DataTable<Row>({ label, rows, columns, keyOf, maxHeight, empty }: DataTableProps<Row>): ReactNode {
  if (rows.length === 0 && empty) return empty;
  const shown = columns.filter((column) => column !== false);
  return (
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
          {rows.map((row, index) => (
            <Table.Tr key={keyOf?.(row) ?? index}>
              {shown.map(({ cell, right }, at) => (
                <Table.Td key={at} ta={right ? 'right' : undefined} className={right ? 'one-line' : undefined}>
                  {cell(row, index)}
                </Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </div>
  );
}

import { Button } from '@mantine/core';
import { ChevronDownIcon, ChevronRightIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { api, bodyOf } from '../api/client';
import type { Run } from '../api/types';
import { isUnfinished } from '../runs/runs-table';
import { TableList } from './table-list';

/** The tables of a wildcard, each with its latest run. */
export function WildcardTables({ mapping: name, isBusy }: { mapping: string; isBusy?: boolean }): ReactNode {
  return (
    <TableList
      label={`Tables of ${name}`}
      source={['mapping', name]}
      note="The counts are those of each table's latest run, and not its size."
      isBusy={isBusy}
      get={(query) => bodyOf(api.GET('/api/v1/mappings/{name}/tables', { params: { path: { name }, query } }))}
    />
  );
}

export function TablesOfRun({ run }: { run: Run }): ReactNode {
  const { id, status } = run;
  return (
    <TableList
      label="Tables"
      source={['run', id, status]}
      isBusy={isUnfinished(run)}
      get={(query) => bodyOf(api.GET('/api/v1/runs/{id}/tables', { params: { path: { id }, query } }))}
    />
  );
}

interface ToggleProps {
  mapping: string;
  /** The wildcard whose tables are shown, if any. */
  opened?: string;
  onChange: (opened?: string) => void;
}

export function TablesToggle({ mapping, opened, onChange }: ToggleProps): ReactNode {
  const isOpen = opened === mapping;
  return (
    <Button
      variant="default"
      size="compact-xs"
      fw={400}
      aria-label={`Tables of ${mapping}`}
      aria-expanded={isOpen}
      onClick={() => onChange(isOpen ? undefined : mapping)}
    >
      Tables&nbsp;{isOpen ? <ChevronDownIcon size={14} /> : <ChevronRightIcon size={14} />}
    </Button>
  );
}

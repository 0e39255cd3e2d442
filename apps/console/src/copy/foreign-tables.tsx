import { Checkbox, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { CopyCheck } from '../api/types';
import { count } from '../ui/format';
import { Notice } from '../ui/states';

type Foreign = CopyCheck['foreign'];

const REASONS: Record<Foreign[number]['reason'], string> = {
  'not made by it': 'Not made by this mapping',
  'other source': 'Filled from another source',
  'cut over': 'Cut over, and so may hold rows that the source never had',
};

interface ForeignTablesProps {
  tables: Foreign;
  isAllowed: boolean;
  onChange: (isAllowed: boolean) => void;
}

/** Names every table whose rows would be replaced, and asks for permission. */
export function ForeignTables({ tables, isAllowed, onChange }: ForeignTablesProps): ReactNode {
  if (tables.length === 0) return null;
  const these = tables.length === 1 ? 'this table' : `these ${count(tables.length, 'table')}`;
  return (
    <Notice tone="warn" title={`The target already has ${these}`}>
      {Object.entries(REASONS).map(([wanted, words]) => {
        const names = tables.flatMap(({ table, reason }) => (reason === wanted ? table : []));
        return (
          names.length > 0 && (
            <Text key={wanted}>
              {words}: <b>{names.join(', ')}</b>
            </Text>
          )
        );
      })}
      <Checkbox
        mt={6}
        color="red"
        label={`Replace the rows of ${these}`}
        description="Rows that the source lacks are deleted for good. The definitions stay."
        checked={isAllowed}
        onChange={(event) => onChange(event.target.checked)}
      />
    </Notice>
  );
}

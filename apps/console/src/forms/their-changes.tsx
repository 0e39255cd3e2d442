import { Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { stringify } from 'yaml';
import { DataTable } from '../ui/data-table';
import { changesBetween, touches } from './changes';
import { labelOfPath } from './messages';
import type { Fields } from './paths';

/** Lists what someone else has changed since `base`, and marks the settings that `mine` has changed too. */
export function TheirChanges({
  base,
  theirs,
  mine = base,
}: {
  base: Fields;
  theirs: Fields;
  mine?: Fields;
}): ReactNode {
  const ownChanges = changesBetween(base, mine);
  return (
    <div className="panel">
      <DataTable
        label="Their changes"
        rows={changesBetween(base, theirs)}
        maxHeight={360}
        columns={[
          {
            title: 'Setting',
            cell: (change) => (
              <>
                {labelOfPath(change.keys.join('.'))}
                {touches(ownChanges, change) && (
                  <Text size="xs" c="var(--warn)">
                    You have changed it too, and yours would replace theirs
                  </Text>
                )}
              </>
            ),
          },
          { title: 'Was', cell: ({ before }) => <Setting value={before} /> },
          { title: 'Is now', cell: ({ after }) => <Setting value={after} /> },
        ]}
      />
    </div>
  );
}

function Setting({ value }: { value: unknown }): ReactNode {
  if (value === undefined) return <Text c="dimmed">Not set</Text>;
  return <span className="mono wraps">{stringify(value).trimEnd()}</span>;
}

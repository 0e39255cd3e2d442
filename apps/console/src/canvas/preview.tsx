import { ActionIcon, Group, Text, Title } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { ChevronLeftIcon, ChevronRightIcon, EyeClosedIcon, SyncIcon } from '@primer/octicons-react';
import { useQuery } from '@tanstack/react-query';
import { memo, type ReactNode, useState } from 'react';
import { api, bodyOf, byName, messageOf } from '../api/client';
import type { RowPreview } from '../api/types';
import { withoutOperations } from '../mappings/use-drafts';
import { useIs } from '../shell/caller';
import { count, number, sentence } from '../ui/format';
import { useName } from '../ui/links';
import { Loading } from '../ui/states';
import { Value } from '../ui/values';
import { useCanvas } from './canvas-context';
import { nodeAt } from './model/actions';
import type { GraphNode } from './model/graph';

const COLUMNS_SHOWN = 20;
const HIDDEN = { masked: 'A mask hides it further on', 'at target': 'Only a load computes it' };

/** What stands directly before a target or a step has that one's rows. */
function partOf({ id, kind, owner }: GraphNode): string {
  return kind === 'aggregate' || kind === 'expressions' || owner.startsWith('targets') ? owner : id;
}

/** The first rows of the selected node. An admin sees those of the draft, and an operator those of the saved mapping. */
export function Preview(): ReactNode {
  const { outline, graph, selection } = useCanvas();
  const [isAdmin, isOperator] = [useIs('admin'), useIs('operator')];
  const name = useName();
  const node = nodeAt(graph, selection);
  const part = (node && partOf(node)) ?? '';
  const [settled] = useDebouncedValue(outline.draft, 500);
  const mapping = withoutOperations(outline.draft);
  const query = useQuery({
    queryKey: ['preview', isAdmin ? mapping : name, part],
    queryFn: ({ signal }): Promise<RowPreview> =>
      bodyOf(
        isAdmin
          ? api.POST('/api/v1/drafts/rows', { body: { mapping, part }, signal })
          : api.GET('/api/v1/mappings/{name}/rows', { params: { ...byName(name).params, query: { part } }, signal }),
      ),
    enabled: isOperator && part !== '' && settled === outline.draft,
    staleTime: 60_000,
    gcTime: 60_000,
  });
  const { data } = query;
  const error = data?.error ?? (query.error && messageOf(query.error));
  const note = (text: string): ReactNode => (
    <Text c="dimmed" size="xs" p="md" className="wraps">
      {text}
    </Text>
  );
  return (
    <section className="canvas-preview" aria-label="Rows">
      <Group className="dock-head" gap="xs" wrap="nowrap">
        <Title order={2}>Rows</Title>
        {data && !error && (
          <Text c="dimmed" size="xs">
            {data.hasMore ? `The first ${data.rows.length}` : count(data.rows.length, 'row')}
          </Text>
        )}
        {isOperator && node && (
          <ActionIcon
            variant="subtle"
            color="gray"
            aria-label="Read the rows again"
            onClick={() => void query.refetch()}
          >
            <SyncIcon className={query.isFetching ? 'spins' : undefined} />
          </ActionIcon>
        )}
      </Group>
      {data?.sampleRows !== undefined && (
        <Text className="preview-warning" size="xs">
          Computed from only the first {number(data.sampleRows)} rows of a source, so partners may be missing and totals
          too low.
        </Text>
      )}
      {!isOperator ? (
        note('Your role may not see rows.')
      ) : !node ? (
        note('Select a node to see its first rows. Nothing is written to any database.')
      ) : error ? (
        note(`No rows to show. ${sentence(error)}`)
      ) : data ? (
        <RowGrid key={`${part} ${selection?.column}`} data={data} column={selection?.column} />
      ) : (
        <Loading />
      )}
    </section>
  );
}

/** Shows some of the columns at a time, beginning with those around the selected one. */
const RowGrid = memo(function RowGrid({
  data: { columns, rows },
  column,
}: {
  data: RowPreview;
  column?: string;
}): ReactNode {
  const selected = columns.findIndex(({ name }) => name === column);
  const [first, setFirst] = useState(selected < COLUMNS_SHOWN ? 0 : selected - 2);
  const shown = columns.slice(first, first + COLUMNS_SHOWN);
  const turn = (label: string, icon: ReactNode, to: number, disabled: boolean): ReactNode => (
    <ActionIcon
      variant="default"
      size="sm"
      aria-label={label}
      disabled={disabled}
      onClick={() => setFirst(Math.max(0, to))}
    >
      {icon}
    </ActionIcon>
  );
  return (
    <>
      <div className="scrolls" tabIndex={0} role="group" aria-label="First rows">
        <table className="preview-grid">
          <thead>
            <tr>
              {shown.map(({ name, hidden }, at) => (
                <th key={at} data-selected={first + at === selected || undefined} title={hidden && HIDDEN[hidden]}>
                  {name} {hidden && <EyeClosedIcon size={12} aria-label={HIDDEN[hidden]} />}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row, index) => (
              <tr key={index}>
                {shown.map((_, at) => (
                  <td key={at} data-selected={first + at === selected || undefined}>
                    <Value text={row[first + at]} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {columns.length > COLUMNS_SHOWN && (
        <Group className="panel-foot" gap={6} py={4}>
          <Text c="dimmed" size="xs" mr="auto">
            Columns {first + 1}–{first + shown.length} of {columns.length}
          </Text>
          {turn('Columns to the left', <ChevronLeftIcon />, first - COLUMNS_SHOWN, first === 0)}
          {turn(
            'Columns to the right',
            <ChevronRightIcon />,
            first + COLUMNS_SHOWN,
            first + shown.length === columns.length,
          )}
        </Group>
      )}
    </>
  );
});

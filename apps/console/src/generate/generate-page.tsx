import { Box, Button, Checkbox, Group, Text, TextInput } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { TableIcon } from '@primer/octicons-react';
import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { api, bodyOf } from '../api/client';
import { tableLabel, useTables } from '../api/lists';
import type { ListedTable } from '../api/types';
import { ConnectionPicker, MissingConnections } from '../connections/connection-picker';
import { count, number } from '../ui/format';
import { Page, Panel } from '../ui/page';
import { contains, SearchBox } from '../ui/search-box';
import { Empty, Failure, Loaded } from '../ui/states';
import { useParam } from '../ui/use-param';
import { Proposals } from './proposals';

const TABLES_SHOWN = 120;

export function GeneratePage(): ReactNode {
  const [source, setSource] = useParam('source');
  const [target, setTarget] = useParam('target');
  const [targetSchema, setTargetSchema] = useInputState('');
  const tables = useTables(source);
  const [chosen, setChosen] = useState<ListedTable[]>([]);
  const proposal = useMutation({
    mutationFn: () => {
      const names = chosen.map(({ schema, name }) => (schema === undefined ? name : `${schema}.${name}`));
      return bodyOf(
        api.POST('/api/v1/generate', {
          body: { source: source ?? '', target: target ?? '', tables: names, targetSchema: targetSchema || undefined },
        }),
      );
    },
  });

  return (
    <Page title="Generate mappings" about="One for each table, with its key, cursor and split proposed.">
      {proposal.data ? (
        <Proposals {...proposal.data} goBack={proposal.reset} />
      ) : (
        <>
          <MissingConnections />
          <Panel title="1. From where to where" padded>
            <Group align="start">
              <ConnectionPicker
                usage="source"
                flex="1 1 200px"
                value={source}
                onChange={(to) => {
                  setSource(to);
                  setChosen([]);
                }}
              />
              <ConnectionPicker usage="target" flex="1 1 200px" value={target} onChange={setTarget} />
              <TextInput
                label="Target schema"
                placeholder="Default"
                flex="1 1 200px"
                value={targetSchema}
                onChange={setTargetSchema}
              />
            </Group>
          </Panel>
          <Panel title="2. Which tables">
            {source ? (
              <Loaded query={tables}>{(all) => <TablePicker all={all} chosen={chosen} onChange={setChosen} />}</Loaded>
            ) : (
              <Empty icon={TableIcon} title="Pick a source to see its tables" />
            )}
          </Panel>
          {proposal.error && <Failure error={proposal.error} />}
          <Group justify="end">
            <Text c="dimmed">{count(chosen.length, 'table')} chosen</Text>
            <Button
              disabled={!target || chosen.length === 0}
              loading={proposal.isPending}
              onClick={() => proposal.mutate()}
            >
              Propose mappings
            </Button>
          </Group>
        </>
      )}
    </Page>
  );
}

interface TablePickerProps {
  all: ListedTable[];
  chosen: ListedTable[];
  onChange: (chosen: ListedTable[]) => void;
}

function TablePicker({ all, chosen, onChange }: TablePickerProps): ReactNode {
  const [search, setSearch] = useState('');
  if (all.length === 0) return <Empty icon={TableIcon} title="This connection has no tables" />;
  const found = all.filter((table) => contains(tableLabel(table), search));
  const labels = new Set(chosen.map(tableLabel));
  const isChosen = (table: ListedTable): boolean => labels.has(tableLabel(table));
  const choose = (tables: ListedTable[], on: boolean): void => {
    const changed = new Set(tables);
    onChange(all.filter((table) => (changed.has(table) ? on : isChosen(table))));
  };
  const allAreChosen = found.length > 0 && found.every(isChosen);
  return (
    <>
      <Group p="md" justify="space-between">
        <Checkbox
          fw={500}
          label={search ? `All ${number(found.length)} that match` : 'All tables'}
          checked={allAreChosen}
          indeterminate={!allAreChosen && found.some(isChosen)}
          onChange={() => choose(found, !allAreChosen)}
        />
        <SearchBox label="Find a table" w={280} value={search} onChange={setSearch} />
      </Group>
      <Box
        className="panel-foot scrolls"
        p="md"
        mah={380}
        display="grid"
        style={{ gap: 12, gridTemplateColumns: 'repeat(auto-fill, minmax(230px, 1fr))' }}
      >
        {found.slice(0, TABLES_SHOWN).map((table, index) => (
          <Checkbox
            key={index}
            className="wraps"
            label={
              <>
                {tableLabel(table)}{' '}
                {table.kind === 'view' && (
                  <Text span c="dimmed" size="xs">
                    view
                  </Text>
                )}
              </>
            }
            checked={isChosen(table)}
            onChange={(event) => choose([table], event.target.checked)}
          />
        ))}
        {found.length === 0 && <Text c="dimmed">No table matches.</Text>}
        {found.length > TABLES_SHOWN && (
          <Text c="dimmed">And {number(found.length - TABLES_SHOWN)} more, which a search finds.</Text>
        )}
      </Box>
    </>
  );
}

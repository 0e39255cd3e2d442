import { ActionIcon, Button, Select, Text, TextInput, Tooltip } from '@mantine/core';
import { DatabaseIcon, EyeIcon, PlusIcon, SearchIcon, StackIcon, TableIcon } from '@primer/octicons-react';
import { type ReactNode, useState } from 'react';
import { tableLabel, useConnections, useTables } from '../api/lists';
import type { ListedTable } from '../api/types';
import type { Fields } from '../forms/paths';
import { sourcesOf } from '../mappings/mapping-ends';
import { count } from '../ui/format';
import { contains } from '../ui/search-box';
import { Loaded } from '../ui/states';
import { useCanvas } from './canvas-context';

const TABLES_SHOWN = 100;

/** A table, and what its connection allows it to be. */
export interface Offer {
  table: Fields;
  roles: ('source' | 'target')[];
}

interface TablePaletteProps {
  onDrag: (offer: Offer | undefined) => void;
  onAdd: (table: Fields, role: 'source' | 'target') => void;
}

/** Names a table so that a dot in its name or its schema is not taken for the one between them. */
function settingsOf({ schema, name, inDefaultSchema }: ListedTable): Fields {
  if (schema === undefined) return { table: name };
  if (`${schema}${name}`.includes('.')) return { schema, table: name };
  return { table: inDefaultSchema ? name : `${schema}.${name}` };
}

export function TablePalette({ onDrag, onAdd }: TablePaletteProps): ReactNode {
  const { outline } = useCanvas();
  const usable = { source: useConnections('source').data ?? [], target: useConnections('target').data ?? [] };
  const names = [...new Set([...usable.source, ...usable.target].map(({ name }) => name))].sort();
  const [chosen, choose] = useState(() => sourcesOf(outline.draft)[0]?.connection);
  const connection = chosen ?? usable.source[0]?.name;
  const [search, setSearch] = useState('');
  const roles = (['source', 'target'] as const).filter((role) => usable[role].some(({ name }) => name === connection));
  const tables = useTables(connection);
  const typed = search.trim();
  const isNew = typed !== '' && roles.includes('target') && !tables.data?.some((one) => tableLabel(one) === typed);
  const steps = outline.outputs.flatMap(({ path, fields }) => (path.startsWith('steps') ? String(fields.name) : []));

  const item = (label: string, icon: ReactNode, offer: Offer): ReactNode => {
    const [role = 'source', other] = offer.roles;
    return (
      <li
        key={JSON.stringify(offer.table)}
        draggable
        onDragStart={({ dataTransfer }) => {
          dataTransfer.setData('text/plain', label);
          onDrag(offer);
        }}
        onDragEnd={() => onDrag(undefined)}
      >
        <button
          type="button"
          className="pick-row"
          aria-label={`Add ${label} as a ${role}`}
          title={label}
          onClick={() => onAdd(offer.table, role)}
        >
          {icon}
          <span>{label}</span>
        </button>
        {other && (
          <Tooltip label="Add as a target">
            <ActionIcon
              variant="subtle"
              color="gray"
              aria-label={`Add ${label} as a target`}
              onClick={() => onAdd(offer.table, other)}
            >
              <DatabaseIcon />
            </ActionIcon>
          </Tooltip>
        )}
      </li>
    );
  };

  return (
    <section className="canvas-palette" aria-label="Tables">
      <Select
        size="xs"
        aria-label="Connection"
        placeholder="Pick a connection"
        allowDeselect={false}
        data={names}
        value={connection ?? null}
        onChange={(name) => choose(name ?? undefined)}
      />
      <TextInput
        size="xs"
        type="search"
        aria-label="Find or name a table"
        placeholder={roles.includes('target') ? 'Find a table, or name one' : 'Find a table'}
        leftSection={<SearchIcon size={14} />}
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <div className="scrolls">
        {connection !== undefined && (
          <Loaded query={tables}>
            {(all) => {
              const found = all.filter((table) => contains(tableLabel(table), search));
              return (
                <>
                  <ul>
                    {steps
                      .filter((step) => contains(step, search))
                      .map((step) => item(step, <StackIcon />, { table: { step }, roles: ['source'] }))}
                    {found.slice(0, TABLES_SHOWN).map((table) =>
                      item(tableLabel(table), table.kind === 'view' ? <EyeIcon /> : <TableIcon />, {
                        table: { connection, ...settingsOf(table) },
                        roles,
                      }),
                    )}
                  </ul>
                  {(found.length > TABLES_SHOWN || all.length === 0) && (
                    <Text size="xs" c="dimmed" p="xs">
                      {all.length === 0
                        ? 'It has no tables yet.'
                        : `Search to see ${count(found.length - TABLES_SHOWN, 'more table')}.`}
                    </Text>
                  )}
                </>
              );
            }}
          </Loaded>
        )}
      </div>
      {isNew && (
        <Button
          variant="light"
          size="xs"
          leftSection={<PlusIcon />}
          onClick={() => onAdd({ connection, table: typed }, 'target')}
        >
          New target {typed}
        </Button>
      )}
    </section>
  );
}

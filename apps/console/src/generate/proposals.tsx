import { Button, Group, Text, TextInput } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { api, messageOf, toSave } from '../api/client';
import { useMappingNames } from '../api/lists';
import type { Mapping } from '../api/types';
import { useAction } from '../api/use-action';
import { targetsOf } from '../mappings/mapping-ends';
import { RunManyButton } from '../runs/run-many-button';
import { DataTable } from '../ui/data-table';
import { count, labelOf, number, sentence } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Panel } from '../ui/page';
import { Warnings } from '../ui/states';

interface ProposalsProps {
  mappings: Mapping[];
  warnings: string[];
  goBack: () => void;
}

export function Proposals({ mappings: proposed, warnings, goBack }: ProposalsProps): ReactNode {
  const [prefix, setPrefix] = useInputState('');
  const mappings = proposed.map((mapping) => ({ ...mapping, name: prefix + mapping.name }));
  const existing = new Set(useMappingNames().data);
  /** The outcome for each mapping's name: null if it was created, and otherwise the error message. */
  const [outcomes, setOutcomes] = useState(new Map<string, string | null>());
  const pending = mappings.filter(({ name = '' }) => !existing.has(name) && outcomes.get(name) !== null);
  const create = useAction(async () => {
    const found = new Map(outcomes);
    let shownAt = 0;
    for (const mapping of pending) {
      const { name = '' } = mapping;
      found.set(
        name,
        await api.PUT('/api/v1/mappings/{name}', { ...toSave(name, true), body: mapping }).then(() => null, messageOf),
      );
      // Rendering after every mapping would take longer than saving them, so it happens twice a second.
      if (Date.now() - shownAt < 500) continue;
      setOutcomes(new Map(found));
      shownAt = Date.now();
    }
    setOutcomes(found);
  });
  const created = [...outcomes].flatMap(([name, outcome]) => (outcome === null ? name : []));
  const code = (text: string | undefined): ReactNode => (text ? <span className="mono wraps">{text}</span> : '–');
  const outcomeOf = ({ name = '' }: Mapping): ReactNode => {
    const outcome = outcomes.get(name);
    if (outcome)
      return (
        <Text c="var(--bad)" className="wraps">
          {sentence(outcome)}
        </Text>
      );
    const [tone, label] =
      outcome === null ? ['good', 'Created'] : existing.has(name) ? ['warn', 'Name is taken'] : ['quiet', 'New'];
    return (
      <span className="status" data-tone={tone}>
        {label}
      </span>
    );
  };
  return (
    <>
      <Warnings items={warnings} />
      <Panel
        title="3. Proposed mappings"
        about="Each can be changed once it is created. One whose name is taken is left out."
        actions={
          <TextInput
            size="xs"
            aria-label="Prefix for the names"
            placeholder="Prefix for the names"
            disabled={create.isPending}
            value={prefix}
            onChange={setPrefix}
          />
        }
      >
        <DataTable
          label="Proposed mappings"
          rows={mappings}
          pageSize={25}
          columns={[
            {
              title: 'Mapping',
              cell: ({ name = '' }) =>
                existing.has(name) ? (
                  <NameLink to={pathOf('mapping', name)}>{name}</NameLink>
                ) : (
                  <Text fw={500} className="wraps">
                    {name}
                  </Text>
                ),
            },
            { title: 'Target table', cell: (mapping) => <span className="wraps">{targetsOf(mapping)[0]?.table}</span> },
            { title: 'Load', cell: ({ load }) => load && labelOf(load) },
            { title: 'Key', cell: ({ key }) => code(Array.isArray(key) ? key.join(', ') : undefined) },
            { title: 'Cursor', cell: ({ incremental }) => code(incremental?.column) },
            { title: 'Split', cell: ({ split }) => code(split?.column) },
            { title: 'State', cell: outcomeOf },
          ]}
        />
      </Panel>
      <Group justify="end" gap="xs">
        <Text c="dimmed" role="status" mr="xs">
          {created.length > 0 && `${number(created.length)} created`}
        </Text>
        <Button variant="default" disabled={create.isPending} onClick={goBack}>
          Back
        </Button>
        {pending.length > 0 || create.isPending ? (
          <Button loading={create.isPending} onClick={() => create.mutate()}>
            Create {count(pending.length, 'mapping')}
          </Button>
        ) : (
          <Button component={Link} to="/mappings" variant="default">
            Go to the mappings
          </Button>
        )}
        {created.length > 0 && !create.isPending && <RunManyButton names={created} />}
      </Group>
    </>
  );
}

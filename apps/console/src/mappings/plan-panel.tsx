import { Box, Button, Group, Select, Text } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { byName, useApi } from '../api/client';
import type { Plan } from '../api/types';
import { count, labelOf, sentence } from '../ui/format';
import { Panel } from '../ui/page';
import { SqlText } from '../ui/sql-text';
import { Loaded, Notice, Warnings } from '../ui/states';
import { Facts } from '../ui/values';

export function PlanPanel({ mapping, isUnsaved }: { mapping: string; isUnsaved: boolean }): ReactNode {
  const plans = useApi('post', '/api/v1/mappings/{name}/plan', byName(mapping), { gcTime: 0 });
  const [picked, pick] = useState<string | null>('0');
  const items = plans.data?.items ?? [];
  const plan = items[Number(picked)] ?? items[0];
  const actions = (
    <>
      {items.length > 1 && (
        <Select
          aria-label="Table"
          size="xs"
          w={260}
          searchable
          allowDeselect={false}
          data={items.map(({ target }, index) => ({ value: String(index), label: target }))}
          value={picked}
          onChange={pick}
        />
      )}
      <Button variant="default" size="xs" loading={plans.isFetching} onClick={() => plans.refetch()}>
        Plan again
      </Button>
    </>
  );
  return (
    <>
      {isUnsaved && <Notice tone="busy">This is the plan of the saved mapping, without your changes.</Notice>}
      <Panel title="What a run would do now" about="Planning changes nothing." actions={actions}>
        <Loaded query={plans}>{() => <Box p="md">{plan ? <Summary plan={plan} /> : 'No table matches.'}</Box>}</Loaded>
      </Panel>
      {plan && (
        <>
          {plan.risks.length === 0 && <Notice tone="good">No risk of missing or removing rows was found.</Notice>}
          <Warnings title="Risks" items={plan.risks} />
          <Warnings items={plan.warnings} />
          <Statements title="On the source" noun="partition" statements={plan.partitions} />
          <Statements
            title="On the target"
            noun="statement"
            statements={plan.statements.map((statement) => ({ statement }))}
          />
        </>
      )}
    </>
  );
}

function Summary({ plan: { load, target, key, guarantee, bounds } }: { plan: Plan }): ReactNode {
  const watermark = bounds && (
    <span className="mono">
      {bounds.from ?? 'none'} → {bounds.to ?? 'none'}
    </span>
  );
  return (
    <Facts
      facts={{
        Load: labelOf(load),
        Target: target,
        Key: key.join(', ') || 'None',
        Guarantee: sentence(guarantee),
        Watermark: watermark,
      }}
    />
  );
}

function Statements({
  title,
  noun,
  statements,
}: {
  title: string;
  noun: string;
  statements: { label?: string; statement: string }[];
}): ReactNode {
  return (
    <Panel title={title} about={count(statements.length, noun)}>
      {statements.map(({ label, statement }, index) => (
        <Group
          key={index}
          className={index > 0 ? 'panel-foot' : undefined}
          px="md"
          py="sm"
          align="baseline"
          wrap="nowrap"
        >
          <Text c="dimmed" size="xs" miw={16} ta="right">
            {index + 1}
          </Text>
          <Box miw={0}>
            {label && (
              <Text fw={500} mb={4} className="wraps">
                {label}
              </Text>
            )}
            <SqlText sql={statement} />
          </Box>
        </Group>
      ))}
    </Panel>
  );
}

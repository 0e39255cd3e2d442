import { Box, Button, Group, Stack, Text } from '@mantine/core';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api, bodyOf, byName } from '../api/client';
import type { Verification } from '../api/types';
import { Confirm } from '../ui/confirm';
import { DataTable } from '../ui/data-table';
import { number, sentence } from '../ui/format';
import { Panel } from '../ui/page';
import { Failure, Notice, Warnings } from '../ui/states';
import { StatusBadge } from '../ui/status';
import { Figures } from '../ui/values';
import { RunError } from './run-error';

export function VerifyPanel({ mapping }: { mapping: string }): ReactNode {
  const verify = useMutation({
    mutationFn: (repair: boolean) =>
      bodyOf(api.POST('/api/v1/mappings/{name}/verify', { ...byName(mapping), body: { repair } })),
  });
  const differs = verify.data?.items.some(({ status }) => status === 'different');
  const actions = (
    <>
      {(differs || (verify.isPending && verify.variables)) && (
        <Confirm size="xs" verb="Repair" question="Repair the target?" act={() => verify.mutateAsync(true)}>
          Rows of the target are inserted, updated or deleted until it agrees with the source.
        </Confirm>
      )}
      <Button variant="default" size="xs" loading={verify.isPending} onClick={() => verify.mutate(false)}>
        Verify now
      </Button>
    </>
  );
  return (
    <Panel
      title="Verify"
      about="Compares the source with the target as they are now, and changes nothing."
      actions={actions}
    >
      {(verify.error ?? verify.data) && (
        <Stack p="md" gap="xl">
          {verify.error && <Failure error={verify.error} />}
          {verify.data?.items.map((result) => (
            <Result key={result.mapping} result={result} />
          ))}
        </Stack>
      )}
    </Panel>
  );
}

function Result({ result }: { result: Verification }): ReactNode {
  const { rows, repair, differences } = result;
  const unread = result.notCompared.map(({ column, reason }) => `${column} was not compared: ${reason}`);
  return (
    <Stack gap="sm">
      <Group gap="sm" role="status">
        <Text fw={500}>{result.mapping}</Text>
        <StatusBadge status={result.status} />
      </Group>
      {result.error && <RunError error={result.error} />}
      {repair?.run.status === 'succeeded' && (
        <Notice tone="good" title="Repaired">
          {number(repair.found.missing)} missing, {number(repair.found.extra)} extra and{' '}
          {number(repair.found.different)} different before the repair
        </Notice>
      )}
      {result.status !== 'failed' && (
        <Box className="panel">
          <Figures
            figures={[
              { label: 'In the source', value: rows.source },
              { label: 'In the target', value: rows.target },
              ...(['missing', 'extra', 'different'] as const).map((kind) => ({
                label: sentence(kind),
                value: rows[kind],
                tone: 'bad' as const,
              })),
              { label: 'Not loaded yet', value: rows.pending },
            ]}
          />
        </Box>
      )}
      <Warnings items={[...result.warnings, ...unread]} />
      {differences.length > 0 && (
        <Box className="panel">
          <DataTable
            label="Differences"
            rows={differences}
            maxHeight={360}
            columns={[
              { title: 'Difference', width: 140, cell: ({ kind }) => sentence(kind) },
              {
                title: 'Key',
                cell: ({ key }) => (
                  <span className="mono wraps">
                    {Object.entries(key)
                      .map(([name, value]) => `${name} = ${value ?? 'NULL'}`)
                      .join(', ')}
                  </span>
                ),
              },
              { title: 'Rows', right: true, cell: (difference) => number(difference.rows) },
            ]}
          />
        </Box>
      )}
    </Stack>
  );
}

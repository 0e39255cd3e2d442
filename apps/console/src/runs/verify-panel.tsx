import { Box, Button, Group, Stack, Text } from '@mantine/core';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api, bodyOf, byName, useApi } from '../api/client';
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
  const isCutOver = useApi('get', '/api/v1/mappings/{name}/status', byName(mapping)).data?.health === 'cut_over';
  const outlooks = isCutOver ? [] : (verify.data?.items.flatMap(({ repairable }) => repairable ?? []) ?? []);
  const leaves = [...new Set(outlooks.flatMap((outlook) => outlook.leaves))];
  const actions = (
    <>
      {(outlooks.some(({ refusal }) => refusal === null) || (verify.isPending && verify.variables)) && (
        <Confirm size="xs" verb="Repair" question="Repair the target?" act={() => verify.mutateAsync(true)}>
          The rows that differ are mended by the rules of the mapping&apos;s load type.{' '}
          {leaves.length > 0
            ? `These will stay: ${leaves.join('; ')}.`
            : 'That may insert, update and delete rows of the target.'}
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
  const { rows, repair, repairable, differences } = result;
  const unread = result.notCompared.map(({ column, reason }) => `${column} was not compared: ${reason}`);
  return (
    <Stack gap="sm">
      <Group gap="sm" role="status">
        <Text fw={500}>{result.mapping}</Text>
        <StatusBadge status={result.status} />
      </Group>
      {result.error && <RunError error={result.error} />}
      {repair?.run.status === 'succeeded' && (
        <Notice
          {...(result.status === 'equal'
            ? { tone: 'good', title: 'Repaired' }
            : { tone: 'warn', title: 'Repaired in part' })}
        >
          {number(repair.found.missing)} missing, {number(repair.found.extra)} extra and{' '}
          {number(repair.found.different)} different before the repair
        </Notice>
      )}
      {repairable?.refusal && (
        <Notice tone="busy" title="No repair can run">
          {sentence(repairable.refusal)}
          {repairable.leaves.length > 0 && `. It leaves ${repairable.leaves.join('; ')}`}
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

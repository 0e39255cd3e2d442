import { Button, Checkbox, Group, SimpleGrid, Stack, TextInput } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { type ReactNode, useState } from 'react';
import { useNavigate } from 'react-router';
import { api, ApiError, bodyOf } from '../api/client';
import { useConnections } from '../api/lists';
import type { CopyCheck, CopyRequest, FileSettings } from '../api/types';
import { useAction } from '../api/use-action';
import { ConnectionPicker } from '../connections/connection-picker';
import { ForeignTables } from '../copy/foreign-tables';
import { sentence } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Panel } from '../ui/page';
import { Failure, Notice } from '../ui/states';
import { stemOf } from './existing-mappings';

interface LoadPanelProps {
  connection: string;
  table: string;
  settings: FileSettings;
  isReadable: boolean;
}

/** Makes a name that needs no quotes in SQL from that of a file or a sheet. */
function tableNameOf(table: string): string {
  return (
    stemOf(table)
      .toLowerCase()
      .match(/[\p{L}\p{M}\d]+/gu) ?? ['upload']
  ).join('_');
}

export function LoadPanel({ connection, table, settings, isReadable }: LoadPanelProps): ReactNode {
  const navigate = useNavigate();
  const targets = useConnections('target').data?.flatMap(({ name }) => (name === connection ? [] : name));
  const [chosen, setTarget] = useState<string | null>(null);
  const [typedTable, setTable] = useInputState('');
  const [typedName, setName] = useInputState('');
  const [append, setAppend] = useState(false);
  const target = chosen ?? (targets?.length === 1 ? targets[0] : undefined);
  const targetTable = typedTable.trim() || tableNameOf(table);
  const [schema, name = targetTable] = /^([^.]+)\.(.+)$/.exec(targetTable)?.slice(1) ?? [];
  const request: CopyRequest = {
    name: typedName.trim() || `upload-${tableNameOf(table)}`,
    source: connection,
    target: target ?? '',
    file: { table, settings: Object.values(settings).some((one) => one !== undefined) ? settings : undefined },
    targetSchema: schema,
    targetTable: name,
    append,
  };
  // An answer holds only for the request that it was given to.
  const asked = JSON.stringify(request);
  const [answer, setAnswer] = useState<{ asked: string; check: CopyCheck; mayReplace: boolean }>();
  const { check, mayReplace = false } = answer?.asked === asked ? answer : {};
  const load = useAction<string, string | undefined>(
    async () => {
      const replace = mayReplace ? check?.foreign.map(({ table: name }) => name) : undefined;
      const found = replace ? undefined : await bodyOf(api.POST('/api/v1/drafts/copy', { body: request }));
      if (found && (found.obstacles.length > 0 || (found.foreign.length > 0 && !append))) {
        setAnswer({ asked, check: found, mayReplace: false });
        return undefined;
      }
      return (await bodyOf(api.POST('/api/v1/copies', { body: { ...request, replace } }))).runId;
    },
    { quiet: true, leave: (runId) => (runId ? navigate(pathOf('run', runId)) : undefined) },
  );
  const error = load.variables === asked ? load.error : null;
  const isNameTaken = error instanceof ApiError && error.errors.some(({ message }) => message.includes('already'));
  const foreign = check && !append && check.obstacles.length === 0 ? check.foreign : [];
  return (
    <Panel title="3. Where it goes" padded>
      <Stack>
        <SimpleGrid cols={{ base: 1, sm: 3 }}>
          <ConnectionPicker usage="target" except={connection} value={target} onChange={setTarget} />
          <TextInput label="Table" placeholder={tableNameOf(table)} value={typedTable} onChange={setTable} />
          <TextInput
            label="Name of the mapping"
            placeholder={`upload-${tableNameOf(table)}`}
            value={typedName}
            onChange={setName}
          />
        </SimpleGrid>
        <Checkbox
          label="Add the rows to those that the table has"
          checked={append}
          onChange={(event) => setAppend(event.target.checked)}
        />
        {check?.obstacles.map(({ message }) => (
          <Notice key={message} tone="bad" title="It cannot be loaded there">
            {sentence(message)}
          </Notice>
        ))}
        <ForeignTables
          tables={foreign}
          isAllowed={mayReplace}
          onChange={(isAllowed) => setAnswer(answer && { ...answer, mayReplace: isAllowed })}
        />
        {isNameTaken ? (
          <Notice tone="warn" title="That name is taken">
            <span>
              If <NameLink to={pathOf('mapping', request.name)}>{request.name}</NameLink> reads this file, run it to
              load the file again. Otherwise choose another name.
            </span>
          </Notice>
        ) : (
          error && <Failure error={error} />
        )}
        <Group justify="end">
          <Button
            color={foreign.length > 0 ? 'red' : undefined}
            disabled={!isReadable || !target || (foreign.length > 0 && !mayReplace)}
            loading={load.isPending}
            onClick={() => load.mutate(asked)}
          >
            Load the file
          </Button>
        </Group>
      </Stack>
    </Panel>
  );
}

import { Button, Checkbox, Group, SimpleGrid, Stack, Text, TextInput } from '@mantine/core';
import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { useNavigate } from 'react-router';
import { api, bodyOf } from '../api/client';
import type { CopyCheck, CopyRequest } from '../api/types';
import { useAction } from '../api/use-action';
import { ConnectionPicker, MissingConnections } from '../connections/connection-picker';
import { DataTable } from '../ui/data-table';
import { count, labelOf, number, someOf } from '../ui/format';
import { Page, Panel } from '../ui/page';
import { Failure, Notice, Warnings } from '../ui/states';
import { useParam } from '../ui/use-param';
import { COPIES, pathOfCopy, withFields } from './copy-words';
import { ForeignTables } from './foreign-tables';
import { NotCarried } from './not-carried';

const KEYLESS_NAMED = 20;
/** A smaller estimate says little more than that the table has a page. */
const LEAST_ESTIMATE = 1000;

function listIn(text: string): string[] | undefined {
  const items = text.split(',').flatMap((item) => item.trim() || []);
  return items.length > 0 ? items : undefined;
}

export function NewCopyPage(): ReactNode {
  const [source, setSource] = useParam('source');
  const [target, setTarget] = useParam('target');
  const [texts, setTexts] = useState({ name: '', tables: '', exclude: '', schemas: '', targetSchema: '' });
  const [follow, setFollow] = useState(false);
  const usualName = source && target ? `${source}-to-${target}`.slice(0, 100) : '';
  const request: CopyRequest = {
    name: texts.name.trim() || usualName,
    source: source ?? '',
    target: target ?? '',
    tables: listIn(texts.tables),
    exclude: listIn(texts.exclude),
    schemas: listIn(texts.schemas),
    targetSchema: texts.targetSchema.trim() || undefined,
    follow,
  };
  const check = useMutation({ mutationFn: (body: CopyRequest) => bodyOf(api.POST('/api/v1/drafts/copy', { body })) });
  // Only what has been checked can be started.
  const isChecked = JSON.stringify(check.variables) === JSON.stringify(request);
  const field = (key: keyof typeof texts, label: string, placeholder: string): ReactNode => (
    <TextInput
      label={label}
      placeholder={placeholder}
      value={texts[key]}
      onChange={(event) => setTexts({ ...texts, [key]: event.target.value })}
    />
  );
  return (
    <Page
      title="Copy a database"
      parent={COPIES}
      about="Its tables, rows, keys and indexes, as far as the target takes them."
    >
      <MissingConnections />
      <Panel title="1. From where to where" padded>
        <Stack>
          <SimpleGrid cols={{ base: 1, sm: 3 }}>
            <ConnectionPicker usage="source" value={source} onChange={setSource} />
            <ConnectionPicker usage="target" value={target} onChange={setTarget} />
            {field('name', 'Name', usualName || 'Of the mapping that is made')}
          </SimpleGrid>
          <SimpleGrid cols={{ base: 1, sm: 2, lg: 4 }}>
            {field('tables', 'Tables', 'All; or orders, order_*')}
            {field('exclude', 'Leave out', 'None; or logs, tmp_*')}
            {field('schemas', 'Schemas', 'All that the connection has')}
            {field('targetSchema', 'Target schema', 'As in the source')}
          </SimpleGrid>
          <Group justify="space-between" align="end">
            <Checkbox
              label="Keep the target current until the cutover"
              description="From PostgreSQL, MySQL and MariaDB this reads the log. Other sources are copied every minute."
              flex="1 1 280px"
              checked={follow}
              onChange={(event) => setFollow(event.target.checked)}
            />
            <Button
              variant={isChecked && check.data ? 'default' : 'filled'}
              disabled={!source || !target}
              loading={check.isPending}
              onClick={() => check.mutate(request)}
            >
              {isChecked && check.data ? 'Check again' : 'Check'}
            </Button>
          </Group>
        </Stack>
      </Panel>
      {isChecked && check.error && <Failure error={check.error} />}
      {isChecked && check.data && <Checked request={request} check={check.data} />}
    </Page>
  );
}

function Checked({ request, check }: { request: CopyRequest; check: CopyCheck }): ReactNode {
  const { obstacles, foreign, tables, keyless, notCarried } = check;
  const navigate = useNavigate();
  const [mayReplace, setMayReplace] = useState(false);
  const start = useAction(
    () => api.POST('/api/v1/copies', { body: { ...request, replace: foreign.map(({ table }) => table) } }),
    { quiet: true, leave: () => navigate(pathOfCopy(request.name)) },
  );
  const cautions = [
    check.makesSlot &&
      'The source keeps its log for this copy until you cut over or delete it, which can fill its disk while following is paused.',
    request.follow &&
      keyless.length > 0 &&
      `These tables have no primary key, so they are read whole again and again: ${someOf(keyless, KEYLESS_NAMED)}.`,
  ];
  return (
    <>
      {obstacles.map(({ code, message }) => (
        <Notice
          key={message}
          tone="bad"
          title={code === 'permission_denied' ? 'A grant is missing' : 'The copy cannot start'}
        >
          {withFields(message)}
        </Notice>
      ))}
      {obstacles.length === 0 && (
        <Notice tone="good" title="Both logins work, and no grant is missing">
          Nothing has been changed yet.
        </Notice>
      )}
      <Warnings items={[...cautions.flatMap((text) => text || []), ...check.warnings]} />
      {tables.length > 0 && (
        <Panel title="2. What will be copied" about={count(tables.length, 'table')}>
          <DataTable
            label="Tables to copy"
            rows={tables}
            pageSize={10}
            columns={[
              { title: 'Source', cell: ({ name }) => <span className="wraps">{name}</span> },
              { title: 'Target', cell: ({ target }) => <span className="wraps">{target}</span> },
              { title: 'Load', cell: ({ load }) => labelOf(load) },
              {
                title: 'Rows, about',
                right: true,
                cell: ({ estimatedRows: rows }) => (rows !== null && rows >= LEAST_ESTIMATE ? number(rows) : '–'),
              },
            ]}
          />
        </Panel>
      )}
      {notCarried.length > 0 && <NotCarried title="What will not be carried" items={notCarried} />}
      {!check.isPlanned && tables.length > 0 && (
        <Text c="dimmed">
          What will not be carried is listed{' '}
          {obstacles.length > 0 ? 'once nothing is in the way' : 'after the first load'}.
        </Text>
      )}
      <ForeignTables tables={foreign} isAllowed={mayReplace} onChange={setMayReplace} />
      {start.error && <Failure error={start.error} />}
      <Group justify="end">
        <Button
          color={foreign.length > 0 ? 'red' : undefined}
          disabled={obstacles.length > 0 || (foreign.length > 0 && !mayReplace)}
          loading={start.isPending}
          onClick={() => start.mutate()}
        >
          Start the copy
        </Button>
      </Group>
    </>
  );
}

import { Box, Button } from '@mantine/core';
import { SyncIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { api, bodyOf, byName, useApi } from '../api/client';
import type { RunDetail } from '../api/types';
import { useAction } from '../api/use-action';
import { useIs } from '../shell/caller';
import { dateTime, sentence } from '../ui/format';
import { pathOf } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Loaded, Notice, Warnings } from '../ui/states';
import { StatusBadge, statusLabel, statusOfRun } from '../ui/status';
import { useTicking } from '../ui/time';
import { Facts, Figures } from '../ui/values';
import { TablesOfRun } from '../wildcards/wildcard-tables';
import { WorkflowGraph } from '../workflows/workflow-graph';
import { ComparisonPanel } from './comparison-panel';
import { RejectsPanel } from './rejects-panel';
import { RunError } from './run-error';
import { Partitions, Timeline } from './run-progress';
import { durationOf, isUnfinished, optionsInWords, RunsTable } from './runs-table';
import { useCarefulStart } from './use-careful-start';
import { VerifyPanel } from './verify-panel';

const POLL_MS = 600;

export function RunPage(): ReactNode {
  const { id = '' } = useParams();
  const run = useApi(
    'get',
    '/api/v1/runs/{id}',
    { params: { path: { id }, query: { tables: 'false' } } },
    {
      refetchInterval: ({ state: { data } }) => (data && isUnfinished(data) ? POLL_MS : false),
    },
  );
  return (
    <Page
      title={run.data ? `${run.data.kind === 'verify' ? 'Comparison' : 'Run'} of ${run.data.mapping}` : 'Run'}
      parent={{ label: 'Runs', to: '/runs' }}
      badge={
        <span role="status" aria-label="Status">
          {run.data && <StatusBadge status={statusOfRun(run.data)} />}
        </span>
      }
      actions={run.data && <Actions run={run.data} />}
    >
      <Loaded query={run}>{(data) => <Report run={data} />}</Loaded>
    </Page>
  );
}

function Actions({ run }: { run: RunDetail }): ReactNode {
  const byId = { params: { path: { id: run.id } } };
  const cancel = useAction(() => api.POST('/api/v1/runs/{id}/cancel', byId), { done: 'The run is being stopped' });
  const retry = useCarefulStart(
    async () => (await bodyOf(api.GET('/api/v1/runs/{id}/retry', byId))).items,
    () => (run.kind === 'verify' ? [] : [run.workflow ?? run.mapping]),
    useAction(() => api.POST('/api/v1/runs/{id}/retry', byId)),
  );
  const mayRetry = run.kind !== 'follow' && run.ranAs === undefined && ['failed', 'cancelled'].includes(run.status);
  const mayRun = useIs('operator');
  // For a table of a wildcard, the status route returns the wildcard's name.
  const { name: mapping, health } =
    useApi('get', '/api/v1/mappings/{name}/status', byName(run.mapping), { enabled: !run.workflow }).data ?? {};
  return (
    <>
      {run.parentId && (
        <Button variant="default" component={Link} to={pathOf('run', run.parentId)}>
          Open the whole run
        </Button>
      )}
      {run.workflow && (
        <Button variant="default" component={Link} to={pathOf('workflow', run.workflow)}>
          Open the workflow
        </Button>
      )}
      {mapping && (
        <Button variant="default" component={Link} to={pathOf('mapping', mapping)}>
          Open the mapping
        </Button>
      )}
      {mayRun && isUnfinished(run) && (
        <Button color="red" loading={cancel.isPending} onClick={() => cancel.mutate()}>
          Cancel the run
        </Button>
      )}
      {mayRun && mayRetry && health !== 'cut_over' && (
        <Button leftSection={<SyncIcon />} loading={retry.isPending} onClick={() => retry.start()}>
          {statusOfRun(run) === 'incomplete' ? 'Run the rest' : 'Retry'}
        </Button>
      )}
      {retry.question}
    </>
  );
}

function Report({ run }: { run: RunDetail }): ReactNode {
  const { rows, children, status } = run;
  const isAdmin = useIs('admin');
  useTicking(isUnfinished(run), POLL_MS);
  const figures = Object.entries({ ...rows, ...(run.cleared !== undefined && { cleared: run.cleared }) }).map(
    ([kind, value]) => ({
      label: sentence(kind),
      value,
      tone: kind === 'rejected' ? ('warn' as const) : undefined,
    }),
  );
  const facts = {
    Started: run.startedAt ? dateTime(run.startedAt) : 'Not yet',
    Duration: durationOf(run),
    Options: run.options && sentence(optionsInWords(run.options)),
    'Ran as': run.ranAs,
    Now: run.phase && sentence(run.phase),
    Watermark: run.watermark && <span className="mono">{run.watermark}</span>,
    ID: <span className="mono">{run.id}</span>,
  };
  const hasCounts = run.kind === 'verify' ? rows.read > 0 : status === 'succeeded' || run.hasChildren;
  return (
    <>
      {run.error && <RunError error={run.error} title={run.skipped && statusLabel(statusOfRun(run))} />}
      {run.targetIsUnchanged && <Notice tone="busy">The target is unchanged: the run committed no row.</Notice>}
      {run.targetIsUnchanged === false && run.startedAt && (
        <Notice tone="warn">The target may have been changed in part, so look at it before you retry.</Notice>
      )}
      {status === 'queued' && <Notice tone="busy">The run is waiting for its turn.</Notice>}
      <Warnings items={run.warnings} />
      <Panel>
        {hasCounts && <Figures figures={figures} />}
        <Box className={hasCounts ? 'panel-foot' : undefined} p="md">
          <Facts facts={facts} />
        </Box>
      </Panel>
      {run.verification && <ComparisonPanel verification={run.verification} />}
      {run.graph && (
        <Panel>
          <WorkflowGraph steps={run.graph} runs={children} />
        </Panel>
      )}
      {children && (
        <Panel title="Mappings">
          <RunsTable runs={children} pageSize={50} />
        </Panel>
      )}
      {run.hasChildren && !children && <TablesOfRun run={run} />}
      {!run.hasChildren && !run.kind && <Timeline run={run} />}
      {run.partitions.length > 0 && <Partitions run={run} />}
      {!run.hasChildren && rows.rejected > 0 && <RejectsPanel mapping={run.mapping} run={run.id} />}
      {isAdmin && !run.workflow && status === 'succeeded' && <VerifyPanel mapping={run.mapping} />}
    </>
  );
}

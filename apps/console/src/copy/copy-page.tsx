import { Button } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api, byName, useApi } from '../api/client';
import type { Copy, MappingStatus } from '../api/types';
import { useAction } from '../api/use-action';
import { FollowCharts } from '../charts/follow-charts';
import { DeleteButton } from '../forms/delete-button';
import { FollowPanel, PauseButton } from '../mappings/follow-panel';
import { RunError } from '../runs/run-error';
import { isUnfinished } from '../runs/runs-table';
import { heldFor, useCarefulStart } from '../runs/use-careful-start';
import { useIs } from '../shell/caller';
import { pathOf, useName } from '../ui/links';
import { Page } from '../ui/page';
import { Loaded } from '../ui/states';
import { WildcardTables } from '../wildcards/wildcard-tables';
import { CopyStage } from './copy-stage';
import { COPIES, isCuttingOver } from './copy-words';
import { CutoverPanel } from './cutover-panel';
import { NotCarried } from './not-carried';

const POLL_MS = 1500;

export function CopyPage(): ReactNode {
  const name = useName();
  const polling = { refetchInterval: ({ state }: { state: { data: unknown } }) => state.data !== undefined && POLL_MS };
  const query = useApi('get', '/api/v1/copies/{name}', byName(name), { ...polling, gcTime: 0 });
  const status = useApi('get', '/api/v1/mappings/{name}/status', byName(name), polling).data;
  const copy = query.data;
  return (
    <Page
      title={name}
      parent={COPIES}
      about={copy && `From ${copy.source} to ${copy.target}`}
      badge={
        <span role="status" aria-label="Stage">
          {copy && <CopyStage copy={copy} status={status} />}
        </span>
      }
      actions={copy && status && <Actions copy={copy} status={status} />}
    >
      <Loaded query={query}>{(loaded) => status && <Report copy={loaded} status={status} />}</Loaded>
    </Page>
  );
}

interface CopyProps {
  copy: Copy;
  status: MappingStatus;
}

function Actions({ copy, status: { follow, lastRun, mapping } }: CopyProps): ReactNode {
  const { name } = copy;
  const [mayRun, isAdmin] = [useIs('operator'), useIs('admin')];
  const again = useCarefulStart(
    () => heldFor(name),
    () => [name],
    useAction(() => api.POST('/api/v1/mappings/{name}/runs', byName(name))),
  );
  const underWay = lastRun && isUnfinished(lastRun) ? lastRun : undefined;
  const isIdle = !underWay && !isCuttingOver(copy);
  return (
    <>
      {isAdmin && isIdle && (
        <DeleteButton kind="mapping" noun="copy" name={name} base={mapping} parent={COPIES}>
          The target&apos;s tables stay as they are, and are no longer kept current. A replication slot, if it has one,
          is dropped.
        </DeleteButton>
      )}
      <Button variant="default" component={Link} to={pathOf('mapping', name)}>
        Open the mapping
      </Button>
      {underWay && (
        <Button variant="default" component={Link} to={pathOf('run', underWay.id)}>
          Open the run
        </Button>
      )}
      {isIdle && follow && <PauseButton follow={follow} />}
      {isIdle && !follow && mayRun && copy.cutOverAt === null && (
        <Button variant="default" loading={again.isPending} onClick={() => again.start()}>
          Bring up to date
        </Button>
      )}
      {again.question}
    </>
  );
}

function Report({ copy, status: { follow, lastRun, failedRun } }: CopyProps): ReactNode {
  const isLoading = lastRun !== null && isUnfinished(lastRun);
  const showsFollower = follow && !isLoading && !isCuttingOver(copy) && copy.cutOverAt === null;
  return (
    <>
      {!isLoading && !follow && failedRun?.error && copy.cutOverAt === null && <RunError error={failedRun.error} />}
      {copy.canCutOver && <CutoverPanel copy={copy} isLoading={isLoading} />}
      {showsFollower && <FollowPanel follow={follow} />}
      {showsFollower && <FollowCharts mapping={copy.name} />}
      <WildcardTables mapping={copy.name} isBusy={isLoading} />
      {copy.notCarried.length > 0 && <NotCarried title="Not carried" items={copy.notCarried} />}
    </>
  );
}

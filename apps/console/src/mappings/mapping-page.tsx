import { Button } from '@mantine/core';
import { CopyIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { byName, useApi } from '../api/client';
import type { Mapping } from '../api/types';
import { FollowCharts } from '../charts/follow-charts';
import { RunCharts } from '../charts/run-charts';
import { DeleteButton } from '../forms/delete-button';
import { useDraft } from '../forms/draft';
import { Editor } from '../forms/editor';
import type { JsonSchema } from '../forms/json-schema';
import { RenameButton } from '../forms/rename-button';
import { Stored } from '../forms/stored';
import { RejectsPanel } from '../runs/rejects-panel';
import { RunButton, TARGET_TREATMENTS } from '../runs/run-button';
import { RunList } from '../runs/runs-page';
import { VerifyPanel } from '../runs/verify-panel';
import { useIs } from '../shell/caller';
import { useName } from '../ui/links';
import { Page } from '../ui/page';
import { Notice } from '../ui/states';
import { StatusBadge } from '../ui/status';
import { WildcardTables } from '../wildcards/wildcard-tables';
import { FollowPanel, PauseButton } from './follow-panel';
import { isWildcard } from './mapping-ends';
import { MappingTabs } from './mapping-tabs';
import { NextRunPanel, useHeld } from './next-run-panel';
import { PlanPanel } from './plan-panel';
import { useDraftCheck } from './use-drafts';

export const MAPPINGS = { label: 'Mappings', to: '/mappings' };

export function MappingPage(): ReactNode {
  const name = useName();
  return (
    <Stored name={name} parent={MAPPINGS} query={useApi('get', '/api/v1/mappings/{name}', byName(name))}>
      {(saved, schemas) => <StoredMapping name={name} saved={saved} schema={schemas.mapping} />}
    </Stored>
  );
}

function StoredMapping({ name, saved, schema }: { name: string; saved: Mapping; schema: JsonSchema }): ReactNode {
  const isAdmin = useIs('admin');
  const draft = useDraft(saved);
  const { errors } = useDraftCheck(draft.value, draft.isChanged);
  const isOneTable = !isWildcard(saved);
  const held = useHeld(name, isOneTable);
  const status = useApi('get', '/api/v1/mappings/{name}/status', byName(name), {
    refetchInterval: saved.follow ? 2000 : 5000,
  }).data;
  const follow = status?.follow;
  const isCutOver = status?.health === 'cut_over';
  const actions = (
    <>
      {isAdmin && (
        <>
          <DeleteButton kind="mapping" name={name} base={draft.base} parent={MAPPINGS}>
            Its runs and its target table stay. A replication slot, if it has one, is dropped.
          </DeleteButton>
          <RenameButton kind="mapping" name={name} disabled={draft.isChanged} />
          <Button
            variant="default"
            component={Link}
            to={`/new/mapping?copy=${encodeURIComponent(name)}`}
            leftSection={<CopyIcon />}
          >
            Copy
          </Button>
        </>
      )}
      {follow && <PauseButton follow={follow} />}
      {!isCutOver && (!saved.follow || follow?.state === 'paused') && (
        <RunButton kind="mapping" name={name} hasCursor={saved.incremental !== undefined} isUnsaved={draft.isChanged} />
      )}
    </>
  );
  return (
    <Page
      title={name}
      parent={MAPPINGS}
      about={saved.description}
      badge={status && <StatusBadge status={status.health} />}
      actions={actions}
    >
      {isCutOver && (
        <Notice tone="good">Its tables belong to the application now, so it is neither run nor repaired.</Notice>
      )}
      {held && (
        <Notice tone="warn" title={`On the next run: ${TARGET_TREATMENTS[held].label.toLowerCase()}`}>
          {TARGET_TREATMENTS[held].description}
        </Notice>
      )}
      {follow && <FollowPanel follow={follow} />}
      {follow && <FollowCharts mapping={name} />}
      <Editor kind="mapping" draft={draft} schema={schema} readOnly={!isAdmin} errors={errors}>
        <MappingTabs
          tabs={{
            Plan: isAdmin && <PlanPanel mapping={name} isUnsaved={draft.isChanged} />,
            'Next run': isOneTable && <NextRunPanel mapping={name} keepsPosition={status?.keepsPosition ?? false} />,
            Tables: !isOneTable && <WildcardTables mapping={name} />,
            Runs: <RunList mapping={name} />,
            History: <RunCharts mapping={name} />,
            Rejects: isOneTable && [saved, ...(saved.targets ?? [])].some(({ rejects }) => rejects) && (
              <RejectsPanel mapping={name} />
            ),
            Verify: isAdmin && <VerifyPanel mapping={name} />,
          }}
        />
      </Editor>
    </Page>
  );
}

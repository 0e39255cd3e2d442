import type { ReactNode } from 'react';
import { api, bodyOf, byName, toSave, useApi } from '../api/client';
import type { Workflow } from '../api/types';
import { DeleteButton } from '../forms/delete-button';
import { useDraft } from '../forms/draft';
import { Editor, requireName } from '../forms/editor';
import type { JsonSchema } from '../forms/json-schema';
import type { Fields } from '../forms/paths';
import { RenameButton } from '../forms/rename-button';
import { Stored } from '../forms/stored';
import { YamlPanel } from '../forms/yaml-field';
import { RunButton } from '../runs/run-button';
import { RunList } from '../runs/runs-page';
import { useIs } from '../shell/caller';
import { useName } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { PageTabs } from '../ui/page-tabs';
import { stepsIn, WorkflowForm } from './workflow-form';
import { WorkflowGraph } from './workflow-graph';
import { LastRun } from './workflows-page';

const PARENT = { label: 'Workflows', to: '/workflows' };
const NEW = 'New workflow';
const BLANK = { data: {}, error: null, refetch: () => undefined };

export function WorkflowPage(): ReactNode {
  const name = useName();
  return (
    <Stored name={name} parent={PARENT} query={useApi('get', '/api/v1/workflows/{name}', byName(name))}>
      {(saved, schemas) => <WorkflowEditor name={name} saved={saved} schema={schemas.workflow} />}
    </Stored>
  );
}

export function NewWorkflowPage(): ReactNode {
  return (
    <Stored name={NEW} parent={PARENT} query={BLANK}>
      {(blank, schemas) => <WorkflowEditor saved={blank} schema={schemas.workflow} />}
    </Stored>
  );
}

/** Edits a workflow. `name` is undefined for one that is not stored yet. */
function WorkflowEditor({ name, saved, schema }: { name?: string; saved: Fields; schema: JsonSchema }): ReactNode {
  const isAdmin = useIs('admin');
  const draft = useDraft(saved);
  const isNew = name === undefined;
  const steps = stepsIn(draft.value);
  const save = (value: Fields): Promise<Workflow> =>
    bodyOf(
      api.PUT('/api/v1/workflows/{name}', {
        ...toSave(requireName(draft.text('name')), true),
        body: value as Workflow,
      }),
    );
  const actions = !isNew && (
    <>
      {isAdmin && (
        <DeleteButton kind="workflow" name={name} base={draft.base} parent={PARENT}>
          Its mappings and runs stay.
        </DeleteButton>
      )}
      {isAdmin && <RenameButton kind="workflow" name={name} disabled={draft.isChanged} />}
      <RunButton kind="workflow" name={name} isUnsaved={draft.isChanged} />
    </>
  );
  return (
    <Page
      title={name ?? NEW}
      parent={PARENT}
      about={(saved as Partial<Workflow>).description}
      badge={!isNew && <LastRun name={name} />}
      actions={actions}
    >
      <Editor kind="workflow" isNew={isNew} draft={draft} schema={schema} readOnly={!isAdmin} save={save}>
        {steps.length > 0 && (
          <Panel>
            <WorkflowGraph steps={steps} />
          </Panel>
        )}
        <PageTabs
          tabs={{
            Settings: <WorkflowForm isNew={isNew} />,
            YAML: <YamlPanel />,
            Runs: !isNew && <RunList mapping={name} />,
          }}
        />
      </Editor>
    </Page>
  );
}

import type { ComponentType } from 'react';
import { createBrowserRouter, type RouteObject } from 'react-router';
import { AuditPage } from './access/audit-page';
import { TokensPage } from './access/tokens-page';
import { ConnectionsPage } from './connections/connections-page';
import { GeneratePage } from './generate/generate-page';
import { MappingsPage } from './mappings/mappings-page';
import { OverviewPage } from './overview/overview-page';
import { RunPage } from './runs/run-page';
import { RunsPage } from './runs/runs-page';
import { Crashed, ForAdmins, NotFound } from './shell/error-pages';
import { Shell } from './shell/shell';
import { SchedulesPage } from './workflows/schedules-page';
import { WorkflowsPage } from './workflows/workflows-page';

/** Loads a page lazily. The pages with editors are half of the code, so they are fetched when one is first opened. */
function editor(path: string, load: () => Promise<ComponentType>): RouteObject {
  return { path, lazy: { Component: load } };
}

const pages: RouteObject[] = [
  { index: true, Component: OverviewPage },
  { path: 'runs', Component: RunsPage },
  { path: 'runs/:id', Component: RunPage },
  { path: 'schedules', Component: SchedulesPage },
  { path: 'connections', Component: ConnectionsPage },
  editor('connections/:name', async () => (await import('./connections/connection-page')).ConnectionPage),
  { path: 'mappings', Component: MappingsPage },
  editor('mappings/:name', async () => (await import('./mappings/mapping-page')).MappingPage),
  editor('copies', async () => (await import('./copy/copies-page')).CopiesPage),
  editor('copies/:name', async () => (await import('./copy/copy-page')).CopyPage),
  { path: 'workflows', Component: WorkflowsPage },
  editor('workflows/:name', async () => (await import('./workflows/workflow-page')).WorkflowPage),
  {
    Component: ForAdmins,
    children: [
      // These paths are not below those of the lists, where "new" could be the name of a definition.
      editor('new/connection', async () => (await import('./connections/new-connection-page')).NewConnectionPage),
      editor('new/mapping', async () => (await import('./mappings/new-mapping-page')).NewMappingPage),
      editor('new/workflow', async () => (await import('./workflows/workflow-page')).NewWorkflowPage),
      editor('new/copy', async () => (await import('./copy/new-copy-page')).NewCopyPage),
      editor('upload', async () => (await import('./upload/upload-page')).UploadPage),
      { path: 'generate', Component: GeneratePage },
      { path: 'tokens', Component: TokensPage },
      { path: 'audit', Component: AuditPage },
    ],
  },
  { path: '*', Component: NotFound },
];

export const router = createBrowserRouter([
  {
    Component: Shell,
    HydrateFallback: () => null,
    ErrorBoundary: Crashed,
    children: [{ ErrorBoundary: Crashed, children: pages }],
  },
]);

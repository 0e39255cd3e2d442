import { Button } from '@mantine/core';
import { LockIcon, TelescopeIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { Link, Outlet, useRouteError } from 'react-router';
import { Page, Panel } from '../ui/page';
import { Empty, Failure } from '../ui/states';
import { useIs } from './caller';

const home = (
  <Button component={Link} to="/" variant="default">
    Go to the overview
  </Button>
);

export function NotFound(): ReactNode {
  return (
    <Page title="Not found">
      <Panel>
        <Empty icon={TelescopeIcon} title="There is no page at this address" actions={home} />
      </Panel>
    </Page>
  );
}

export function ForAdmins(): ReactNode {
  if (useIs('admin')) return <Outlet />;
  return (
    <Page title="For admins">
      <Panel>
        <Empty icon={LockIcon} title="This page needs a token with the role admin" actions={home} />
      </Panel>
    </Page>
  );
}

/**
 * The page for a rendering error. It also appears after an upgrade, when an open tab asks for scripts that are gone.
 */
export function Crashed(): ReactNode {
  return (
    <Page title="This page could not be shown">
      <Failure error={useRouteError()} retry={() => location.reload()} />
    </Page>
  );
}

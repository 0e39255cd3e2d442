import { Select, type SelectProps } from '@mantine/core';
import type { ReactNode } from 'react';
import { useConnections } from '../api/lists';
import { NameLink } from '../ui/links';
import { Notice } from '../ui/states';

interface ConnectionPickerProps extends Pick<SelectProps, 'flex'> {
  usage: 'source' | 'target';
  value: string | undefined;
  onChange: (name: string | null) => void;
  /** A connection that is not offered. */
  except?: string;
}

/** Picks one end of a load, among the connections that can be that end. */
export function ConnectionPicker({ usage, value, except, ...select }: ConnectionPickerProps): ReactNode {
  return (
    <Select
      label={usage === 'source' ? 'Source' : 'Target'}
      placeholder="Pick a connection"
      searchable
      allowDeselect={false}
      data={useConnections(usage).data?.flatMap(({ name }) => (name === except ? [] : name))}
      value={value ?? null}
      {...select}
    />
  );
}

/** Leads to a new connection, if there is none for one of the ends. */
export function MissingConnections(): ReactNode {
  const ends = [useConnections('source'), useConnections('target')];
  return (
    ends.some(({ data }) => data?.length === 0) && (
      <Notice tone="busy" action={<NameLink to="/new/connection">New connection</NameLink>}>
        This needs a connection to read from and one to write to.
      </Notice>
    )
  );
}

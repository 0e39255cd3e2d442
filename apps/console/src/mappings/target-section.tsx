import { Button } from '@mantine/core';
import { PlusIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { useForm } from '../forms/draft';
import { Field, FieldsOf } from '../forms/field';
import { ListField } from '../forms/list-field';
import type { Path } from '../forms/paths';
import { Section } from '../forms/section';
import { LoadField } from './load-field';
import { endOf, loadOf } from './mapping-ends';
import { ConnectionField } from './source-section';
import { useLoadTypes } from './use-drafts';

export function TargetSection(): ReactNode {
  const { get, set, readOnly } = useForm();
  if (get('targets') !== undefined) {
    return (
      <Section
        title="Targets"
        about="Loaded in this order, from one extraction. What one does not set is the mapping's."
      >
        <ListField path="targets" noun="Target" required>
          {(path) => <ListedTarget path={path} />}
        </ListField>
      </Section>
    );
  }
  const addTarget = (): void => {
    set('targets', [get('target') ?? {}, {}]);
    set('target', undefined);
  };
  return (
    <Section title="Target" about="A table that is not there yet is created.">
      <Place path="target" />
      <FieldsOf more="More target settings" path="target" except={['connection', 'table']} />
      {!readOnly && (
        <Button variant="default" size="xs" className="wide" mr="auto" leftSection={<PlusIcon />} onClick={addTarget}>
          Add target
        </Button>
      )}
    </Section>
  );
}

function Place({ path }: { path: Path }): ReactNode {
  return (
    <>
      <ConnectionField path={path} usage="target" />
      <Field path={`${path}.table`} description="" placeholder="The source's name" />
    </>
  );
}

function ListedTarget({ path }: { path: Path }): ReactNode {
  return (
    <>
      <Place path={path} />
      <ListedTargetLoad path={path} />
      <Field path={`${path}.filter`} wide />
      <FieldsOf more="More target settings" path={path} except={['connection', 'table', 'load', 'filter']} />
    </>
  );
}

export function ListedTargetLoad({ path }: { path: Path }): ReactNode {
  const { value, get, set } = useForm();
  const target = endOf(get(path));
  return (
    <LoadField
      path={`${path}.load`}
      types={useLoadTypes(value, target.connection ?? '')}
      value={loadOf(value, target)}
      onChange={({ name }) => set(`${path}.load`, name)}
    />
  );
}

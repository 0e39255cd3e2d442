import { SegmentedControl } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { tableLabel, useConnections, useTables } from '../api/lists';
import { useForm } from '../forms/draft';
import { Field, FieldsOf } from '../forms/field';
import { ListField } from '../forms/list-field';
import { listIn, type Path, textIn } from '../forms/paths';
import { Section, Unfold } from '../forms/section';
import { asKind } from './switching';

const KINDS = [
  { value: 'table', label: 'Table' },
  { value: 'query', label: 'Query' },
  { value: 'from', label: 'Join' },
];

export function SourceSection(): ReactNode {
  const { get, set, setAside, readOnly } = useForm();
  const [chosen, setChosen] = useState('table');
  const kind = KINDS.findLast(({ value }) => get(`source.${value}`) !== undefined)?.value ?? chosen;
  const switchTo = (to: string): void => {
    setAside.set(`source as ${kind}`, get('source'));
    set('source', setAside.get(`source as ${to}`) ?? asKind(get('source'), to));
    setChosen(to);
  };
  return (
    <Section
      title="Source"
      about={
        kind === 'from'
          ? 'Tables of any connections, joined in this order.'
          : "A * in the table's name loads every table that matches."
      }
    >
      <div className="wide">
        <SegmentedControl
          aria-label="Kind of source"
          readOnly={readOnly}
          data={KINDS}
          value={kind}
          onChange={switchTo}
        />
      </div>
      {kind === 'from' ? (
        <Entries path="source.from" />
      ) : (
        <>
          <ConnectionField path="source" usage="source" />
          {kind === 'query' ? <Field path="source.query" required /> : <TableField path="source" />}
        </>
      )}
      <Field path="source.filter" wide />
      <FieldsOf more="More source settings" path="source" except={['connection', 'table', 'query', 'filter', 'from']} />
    </Section>
  );
}

export function TransformSection(): ReactNode {
  const { get } = useForm();
  const [isOpen, setOpen] = useState((get('computed') ?? get('steps')) !== undefined);
  return (
    <Section title="Transform" about="For expressions and joins that build on each other.">
      <Unfold label="Computed fields and steps" isOpen={isOpen} onClick={() => setOpen(!isOpen)} />
      {isOpen && (
        <>
          <ListField
            path="computed"
            label="Computed fields"
            description="Expressions can use them, and they are not stored"
            noun="Field"
          >
            {(path) => (
              <>
                <Field path={`${path}.name`} required />
                <Field path={`${path}.expression`} required />
              </>
            )}
          </ListField>
          <ListField path="steps" label="Steps" description="Intermediate results, which a join can read" noun="Step">
            {(path) => (
              <>
                <Field path={`${path}.name`} required />
                <Entries path={`${path}.from`} />
                <ListField path={`${path}.columns`} noun="Column" required>
                  {(column) => (
                    <>
                      <Field path={`${column}.name`} description="" required />
                      <Field path={`${column}.expression`} description="" />
                      <FieldsOf more="More column settings" path={column} except={['name', 'expression']} />
                    </>
                  )}
                </ListField>
                <FieldsOf more="More step settings" path={path} except={['name', 'from', 'columns']} />
              </>
            )}
          </ListField>
        </>
      )}
    </Section>
  );
}

function Entries({ path }: { path: Path }): ReactNode {
  const steps = listIn(useForm().value, 'steps').flatMap((step) => textIn(step, 'name') ?? []);
  return (
    <ListField path={path} noun="Input" required>
      {(at, index, { step, query, join, condition }) => {
        const joins = index > 0 || (join ?? condition) !== undefined;
        return (
          <>
            <Field path={`${at}.alias`} required />
            {(steps.length > 0 || step !== undefined) && <Field path={`${at}.step`} suggestions={steps} />}
            {/* A test for rows may also look into the target. */}
            {step === undefined && (
              <ConnectionField path={at} usage={String(join).endsWith('exists') ? undefined : 'source'} />
            )}
            {step === undefined && <TableField path={at} required={query === undefined} />}
            {joins && <Field path={`${at}.join`} placeholder="Default: inner" description="" />}
            {joins && <Field path={`${at}.condition`} wide required />}
            <FieldsOf
              more="More input settings"
              path={at}
              except={['alias', 'step', 'join', 'condition', ...(step === undefined ? ['connection', 'table'] : [])]}
            />
          </>
        );
      }}
    </ListField>
  );
}

export function ConnectionField({ path, usage }: { path: Path; usage?: 'source' | 'target' }): ReactNode {
  const choices = useConnections(usage).data?.map(({ name }) => name) ?? [];
  return <Field path={`${path}.connection`} choices={choices} placeholder="Pick a connection" required />;
}

export function TableField({ path, required = true }: { path: Path; required?: boolean }): ReactNode {
  const { text, readOnly } = useForm();
  const tables = useTables(readOnly ? undefined : text(`${path}.connection`));
  return (
    <Field path={`${path}.table`} description="" suggestions={tables.data?.map(tableLabel) ?? []} required={required} />
  );
}

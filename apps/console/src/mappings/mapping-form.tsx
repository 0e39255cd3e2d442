import type { ReactNode } from 'react';
import type { LoadType } from '../api/types';
import { useForm } from '../forms/draft';
import { Field, FieldsOf } from '../forms/field';
import { NoticeSection } from '../forms/notice-section';
import { ScheduleFields, ScheduleSection } from '../forms/schedule-section';
import { Section } from '../forms/section';
import { Panel } from '../ui/page';
import { FollowSection } from './follow-section';
import { LoadField } from './load-field';
import { SourceSection, TransformSection } from './source-section';
import { settingsOf, takesCursor, unusedWith } from './switching';
import { TargetSection } from './target-section';
import { useLoadTypes } from './use-drafts';

const USUAL_OPTIONS = ['beforeLoad', 'failOnEmptySource', 'detectSourceChanges', 'timeout'];
/** The settings that have a dedicated control, in this form or in the column editor. */
const PLACED = [
  'name',
  'description',
  'tags',
  'source',
  'computed',
  'steps',
  'target',
  'targets',
  'load',
  'key',
  'incremental',
  'extractors',
  'split',
  'rejects',
  'options',
  'schedule',
  'follow',
  'verify',
  'notify',
  'columns',
  'onlyListedColumns',
];

/** `naming` is for a mapping that is not stored yet. */
export function MappingForm({ naming }: { naming?: { automatic?: string } }): ReactNode {
  const { value } = useForm();
  const types = useLoadTypes(value);
  const ofLoadTypes = [...new Set(types?.flatMap(({ settings }) => settings))];
  return (
    <Panel>
      <Section title="General">
        {naming && (
          <Field
            path="name"
            wide
            placeholder={naming.automatic}
            description="If you leave it empty, it is made from the source and the target"
          />
        )}
        <FieldsOf keys={['description', 'tags']} />
      </Section>
      <SourceSection />
      <TransformSection />
      <TargetSection />
      <Section title="Load" about="What a run does to the target.">
        <LoadFields />
      </Section>
      <Section title="Parallel reading" about="Each extractor reads one partition. With no split, Millrace finds one.">
        <Field path="extractors" placeholder="Default: 1" />
        <Field path="split.column" label="Split column" />
        <FieldsOf more="More split settings" path="split" except={['column']} />
      </Section>
      <Section
        title="Rejects"
        about="With a limit, rows that cannot be loaded are set aside. Without one, the first fails the run."
      >
        <Field path="rejects.max" label="Most rejected rows" />
        <Field path="rejects.maxPercent" label="Or most in percent" />
        <FieldsOf more="Checks and storage" path="rejects" except={['max', 'maxPercent']} />
      </Section>
      <FollowSection />
      <ScheduleSection />
      <Section title="Scheduled comparison" about="Compares the source with the target, and reports what differs.">
        <ScheduleFields path="verify.schedule" label="When to compare" />
        <Field path="verify.repair" />
      </Section>
      <NoticeSection />
      <Section title="Options">
        <FieldsOf path="options" keys={USUAL_OPTIONS} />
        <FieldsOf more="More options" path="options" except={USUAL_OPTIONS} />
        <FieldsOf more="SQL and other settings" except={[...PLACED, ...ofLoadTypes]} />
      </Section>
    </Panel>
  );
}

/** The load type of the mapping as a whole, with the settings that it takes. */
export function LoadFields(): ReactNode {
  const { value, get, set, setAside, text } = useForm();
  const types = useLoadTypes(value);
  const load = text('load') || 'full_refresh';
  const type = types?.find(({ name }) => name === load);
  const given = (key: string): boolean => get(key) !== undefined;
  const change = (to: LoadType): void => {
    set('load', to.name);
    const unused = unusedWith(to, value, types ?? []);
    for (const key of unused.filter(given)) {
      setAside.set(key, get(key));
      set(key, undefined);
    }
    for (const key of settingsOf(to)) {
      if (!given(key)) set(key, setAside.get(key));
      setAside.delete(key);
    }
  };
  const settings = types?.flatMap((one) => one.settings.filter((key) => one === type || given(key))) ?? [];
  return (
    <>
      <LoadField path="load" types={types} value={load} onChange={change} />
      {(type?.usesKey || given('key')) && <Field path="key" wide />}
      {((type && takesCursor(type)) || given('incremental')) && (
        <>
          <Field path="incremental.column" label="Cursor column" description="Tells which rows are new" />
          <Field path="incremental.operator" placeholder="Default: >" />
          <FieldsOf more="More cursor settings" path="incremental" except={['column', 'operator']} />
        </>
      )}
      <FieldsOf keys={[...new Set(settings)]} />
    </>
  );
}

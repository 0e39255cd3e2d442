import type { ReactNode } from 'react';
import { cronInWords } from '../workflows/cron-in-words';
import { useForm } from './draft';
import { Field } from './field';
import { Section } from './section';

const TIME_ZONES = ['UTC', ...Intl.supportedValuesOf('timeZone')];

export function ScheduleSection(): ReactNode {
  return (
    <Section title="Schedule" about="With none, it runs only when it is started.">
      <ScheduleFields path="schedule" label="Cron expression" />
    </Section>
  );
}

export function ScheduleFields({ path, label }: { path: string; label: string }): ReactNode {
  const { text } = useForm();
  return (
    <>
      <Field
        path={`${path}.cron`}
        label={label}
        placeholder="0 2 * * *"
        description={cronInWords(text(`${path}.cron`))}
      />
      <Field path={`${path}.timeZone`} suggestions={TIME_ZONES} />
    </>
  );
}

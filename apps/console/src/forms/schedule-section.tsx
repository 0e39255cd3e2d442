import type { ReactNode } from 'react';
import { cronInWords } from '../workflows/cron-in-words';
import { useForm } from './draft';
import { Field } from './field';
import { Section } from './section';

const TIME_ZONES = ['UTC', ...Intl.supportedValuesOf('timeZone')];

export function ScheduleSection(): ReactNode {
  const { text } = useForm();
  return (
    <Section title="Schedule" about="With none, it runs only when it is started.">
      <Field
        path="schedule.cron"
        label="Cron expression"
        placeholder="0 2 * * *"
        description={cronInWords(text('schedule.cron'))}
      />
      <Field path="schedule.timeZone" suggestions={TIME_ZONES} />
    </Section>
  );
}

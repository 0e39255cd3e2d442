import type { ReactNode } from 'react';
import { useIsPaused } from '../api/lists';
import { Notice } from '../ui/states';
import { cronInWords } from '../workflows/cron-in-words';
import { TIME_ZONES } from '../workflows/time-zones';
import { useForm } from './draft';
import { Field } from './field';
import { Section } from './section';

export function ScheduleSection(): ReactNode {
  return (
    <Section
      title="Schedule"
      about="With none, it runs only when it is started. A schedule can be paused under Schedules."
    >
      <ScheduleFields path="schedule" label="Cron expression" />
    </Section>
  );
}

export function ScheduleFields({ path, label }: { path: string; label: string }): ReactNode {
  const { text, get, set, setAside } = useForm();
  const isPaused = useIsPaused()(text('name'), path !== 'schedule');
  // Emptying the expression removes the whole schedule, whose other settings come back with the next expression.
  const onEdit = (cron: unknown): void => {
    if (cron === '') {
      setAside.set(path, get(path));
      set(path, undefined);
    } else if (setAside.has(path)) {
      set(path, { ...(setAside.get(path) as object), ...(get(path) as object), cron });
      setAside.delete(path);
    }
  };
  return (
    <>
      {isPaused && <Notice tone="warn">This schedule is paused. Resume it under Schedules.</Notice>}
      <Field
        path={`${path}.cron`}
        label={label}
        placeholder="0 2 * * *"
        description={cronInWords(text(`${path}.cron`))}
        onEdit={onEdit}
      />
      <Field path={`${path}.timeZone`} suggestions={TIME_ZONES} />
    </>
  );
}

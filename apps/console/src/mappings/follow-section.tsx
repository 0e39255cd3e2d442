import { Checkbox } from '@mantine/core';
import type { ReactNode } from 'react';
import { errorAt, useForm } from '../forms/draft';
import { Field } from '../forms/field';
import { Section } from '../forms/section';
import { sentence } from '../ui/format';

export function FollowSection(): ReactNode {
  const form = useForm();
  const isFollowed = Boolean(form.get('follow'));
  const error = errorAt(form, 'follow');
  const keepFollowed = (): void => form.set('follow', true);
  return (
    <Section title="Follow" about="Changes from a log arrive within seconds. Other loads are repeated.">
      <Checkbox
        className="wide"
        label="Keep the target current"
        error={error && !errorAt(form, 'follow.interval') && sentence(error)}
        disabled={form.readOnly}
        checked={isFollowed}
        onChange={(event) => form.set('follow', event.target.checked || undefined)}
      />
      {/* Emptying the interval would otherwise remove the whole setting. */}
      {isFollowed && <Field path="follow.interval" onEdit={(to) => to === '' && keepFollowed()} />}
    </Section>
  );
}

import { Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { number } from './format';
import type { Tone } from './status';

const LONGEST_TITLE = 2000;

/** A value from a user's table, in which NULL and the empty string can be told apart. */
export function Value({ text }: { text: string | null | undefined }): ReactNode {
  if (!text)
    return (
      <Text c="dimmed" fs="italic" size="xs">
        {text === '' ? 'empty' : 'NULL'}
      </Text>
    );
  const start = text.slice(0, LONGEST_TITLE);
  return (
    <Text className="mono exact" maw={360} title={start}>
      {start.replace(/\r?\n/g, '↵')}
    </Text>
  );
}

export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([name, fact]) =>
          fact && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{fact}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** Shows a row of figures. A figure's tone applies only if it is not zero. */
export function Figures({ figures }: { figures: { label: string; value: number; tone?: Tone }[] }): ReactNode {
  return (
    <dl className="figures">
      {figures.map(({ label, value, tone }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd className="figure" data-tone={value === 0 ? 'quiet' : tone}>
            {number(value)}
          </dd>
        </div>
      ))}
    </dl>
  );
}

import type { ReactNode } from 'react';
import { dateTime, fromNow } from './format';

export function Ago({ at }: { at: string | null | undefined }): ReactNode {
  if (!at) return '–';
  return (
    <time dateTime={at} title={dateTime(at)} className="one-line">
      {fromNow(at)}
    </time>
  );
}

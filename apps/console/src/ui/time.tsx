import { useForceUpdate } from '@mantine/hooks';
import { type ReactNode, useEffect } from 'react';
import { dateTime, fromNow } from './format';

/** Re-renders periodically, so that elapsed times advance while the data stays the same. */
export function useTicking(isEnabled: boolean, ms = 1000): void {
  const draw = useForceUpdate();
  useEffect(() => {
    const timer = isEnabled ? setInterval(draw, ms) : undefined;
    return () => clearInterval(timer);
  }, [draw, isEnabled, ms]);
}

export function Ago({ at }: { at: string | null | undefined }): ReactNode {
  useTicking(true, 30_000);
  if (!at) return '–';
  return (
    <time dateTime={at} title={dateTime(at)} className="one-line">
      {fromNow(at)}
    </time>
  );
}

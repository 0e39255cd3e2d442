const INSTANT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:\.(\d+))?(?:Z|([+-]\d\d):?(\d\d)?)?)?$/;

export const DAY_MS = 24 * 3600_000;

/**
 * Converts ISO 8601 to the text form of a timestamptz, which sorts in time order. A time with no
 * zone is in UTC. The fraction never passes through a Date, so it keeps every digit.
 */
export function instantOf(text: string): string | undefined {
  const [, day, clock = '00:00', seconds = ':00', digits = '', zone = '+00', zoneMinutes = '00'] =
    INSTANT.exec(text) ?? [];
  const date = new Date(`${day}T${clock}${seconds}${zone}:${zoneMinutes}`);
  if (day === undefined || !isDay(day) || Number.isNaN(date.getTime())) return undefined;
  const fraction = digits.replace(/0+$/, '');
  return `${date.toISOString().slice(0, 19).replace('T', ' ')}${fraction && `.${fraction}`}+00`;
}

export function isDay(text: string): boolean {
  const date = new Date(`${text}T00:00Z`);
  return !Number.isNaN(date.getTime()) && date.toISOString().slice(0, 10) === text;
}

export function millisecondsAt(instant: string): number {
  return Date.parse(`${instant.replace(' ', 'T')}:00`);
}

/** Converts milliseconds to a timestamptz. None of the supported services has finer times. */
export function instantAt(milliseconds: number): string {
  return new Date(Math.max(milliseconds, Date.UTC(1700, 0)))
    .toISOString()
    .replace('T', ' ')
    .replace(/\.?0*Z$/, '+00');
}

/**
 * Formats an instant for the services' filters: cut to the whole second, moved by `seconds`, and
 * without a zone.
 */
export function wholeSecond(instant: string, seconds = 0): string {
  return new Date(millisecondsAt(instant) + seconds * 1000).toISOString().slice(0, 19);
}

export function addDays(day: string, days: number): string {
  return new Date(Math.max(Date.parse(day) + days * DAY_MS, 0)).toISOString().slice(0, 10);
}

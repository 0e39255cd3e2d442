import { MillraceError, showValue } from '#model';

const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(\.\d{1,9})?)? ?(?:Z|([+-]\d\d)(?::?(\d\d))?)?$/;

/**
 * Expands a date or timestamp to full ISO 8601, for a database that accepts no shorter form. A value without a zone is
 * in UTC.
 */
export function fullMoment(text: string): { local: string; offset: string } {
  const [, day, clock = '00:00', seconds = ':00', fraction = '.0', hours = '+00', minutes = '00'] =
    MOMENT.exec(text) ?? [];
  if (day === undefined) throw new MillraceError('bad_value', `${showValue(text)} is no date from year 1 to 9999`);
  return { local: `${day} ${clock}${seconds}${fraction}`, offset: `${hours}:${minutes}` };
}

import { createRequire } from 'node:module';
import type * as CronParser from 'cron-parser';
import { z } from 'zod';
import { messageOf } from '../error.js';
import { annotationFields } from './fields.js';

const DAY_MS = 24 * 3600_000;

// Excludes the parser's own extensions: it would fill in missing fields, and its H gives another time on every call.
const CRON_SHAPE = /^(@(hourly|daily|weekly|monthly|yearly)|\S+( +\S+){4,5})$/;
const RANDOM_FIELD = /(?<![a-z])H/i;

export const scheduleSchema = z.strictObject({
  cron: z
    .string()
    .max(500)
    .superRefine((cron, context) => {
      const message = whyBadCron(cron);
      if (message) context.addIssue({ code: 'custom', message });
    })
    .describe('Minute, hour, day, month and weekday; seconds may come first'),
  timeZone: z
    .string()
    .refine(isTimeZone, 'must be a time zone such as Europe/Berlin')
    .optional()
    .describe('Default UTC'),
  ...annotationFields,
});

export type Schedule = z.infer<typeof scheduleSchema>;

/**
 * Returns the schedule's first time after the given one. A time that daylight saving skips is delayed by the length of
 * the jump, and one that it repeats counts once. A schedule for every hour is not adjusted.
 */
export function nextTimeOf({ cron, timeZone = 'UTC' }: Schedule, after: Date): Date {
  const inZone = parseCron(cron, after.getTime(), timeZone);
  if (inZone.fields.hour.values.length === 24) return inZone.next().toDate();
  // Near a daylight saving change the parser would repeat or drop a time, so it is given wall-clock times as if in UTC.
  const clock = new ZoneClock(timeZone);
  const readings = parseCron(cron, after.getTime() + Math.min(...clock.offsetsAround(after.getTime())), 'UTC');
  for (;;) {
    const instant = clock.firstInstantOf(readings.next().getTime());
    if (instant > after.getTime()) return new Date(instant);
  }
}

/**
 * Converts wall-clock times of a zone to instants. A reading is a wall-clock time, in milliseconds as if it were UTC.
 */
class ZoneClock {
  private readonly format: Intl.DateTimeFormat;

  constructor(timeZone: string) {
    this.format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  }

  offsetsAround(instant: number): [before: number, after: number] {
    return [this.offsetAt(instant - DAY_MS), this.offsetAt(instant + DAY_MS)];
  }

  firstInstantOf(reading: number): number {
    const offsets = this.offsetsAround(reading);
    return reading - (offsets.find((offset) => this.offsetAt(reading - offset) === offset) ?? offsets[0]);
  }

  private offsetAt(instant: number): number {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(this.format.format(instant)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  }
}

function parseCron(cron: string, after: number, tz: string): CronParser.CronExpression {
  // The parser is loaded here, so that a project with no schedule starts without it.
  const { CronExpressionParser } = createRequire(import.meta.url)('cron-parser') as typeof CronParser;
  return CronExpressionParser.parse(cron, { currentDate: new Date(after), tz });
}

function whyBadCron(cron: string): string | undefined {
  if (!CRON_SHAPE.test(cron) || RANDOM_FIELD.test(cron.replace(/^@.*/, ''))) {
    return 'must be minute, hour, day, month and weekday, such as "0 2 * * *"';
  }
  try {
    nextTimeOf({ cron }, new Date());
    return undefined;
  } catch (error) {
    return `is not a cron expression that ever comes due: ${messageOf(error)}`;
  }
}

function isTimeZone(name: string): boolean {
  try {
    new ZoneClock(name);
    // A bare offset is refused, since only some versions of Node accept one.
    return /^[a-z]/i.test(name);
  } catch {
    return false;
  }
}

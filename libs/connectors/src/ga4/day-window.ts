import { type Incremental, lookbackSeconds, MillraceError, type Position, type ReadRequest } from '#model';
import { addDays, DAY_MS, isDay } from '#kits/http/instants';
import type { Advance, WebCursor } from '#kits/http/web-table';

const DEFAULT_LOOKBACK = '7d';

/**
 * A cursor that replaces the most recent days as a whole in each run, since Google keeps changing
 * them, and adds and removes their rows.
 */
export class DayWindow implements WebCursor {
  constructor(
    private readonly firstDay: string,
    private readonly lastDay: () => Promise<string>,
  ) {}

  async advance({ from: position, span }: ReadRequest, incremental: Incremental): Promise<Advance> {
    const last = await this.lastDay();
    const lookback = incremental.lookback ?? DEFAULT_LOOKBACK;
    const windowStart =
      position?.watermark && addDays(position.watermark, -Math.ceil((lookbackSeconds(lookback) * 1000) / DAY_MS));
    const asked = span
      ? { from: span.from && readDay(span.from), to: span.to && readDay(span.to) }
      : { from: windowStart };
    // The range is limited to the report's days, so that the load deletes no day that it does not
    // read.
    const end = addDays(last, 1);
    const from = asked.from && asked.from > this.firstDay ? asked.from : this.firstDay;
    const to = asked.to && asked.to < end ? asked.to : end;
    return {
      range: { column: 'date', from, to, withTo: false, nulls: false },
      span: { from, to },
      replacesSpan: true,
      position: span ? position : this.positionAt(last),
      warnings: [],
      risks: [`what Google changes more than ${lookback} before the watermark is missed; see incremental.lookback`],
    };
  }

  positionAt(watermark: string): Position {
    return { kind: 'api', watermark: readDay(watermark) };
  }
}

function readDay(text: string): string {
  if (isDay(text)) return text;
  throw new MillraceError('invalid_config', `"${text}" is not a day, such as 2024-01-31`);
}

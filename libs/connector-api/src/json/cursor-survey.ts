import { MillraceError } from '#model';
import { type CursorScale, numbers, TIMES } from '#kits/http/cursor-scales';
import { DAY_MS, wholeSecond } from '#kits/http/instants';
import { RECENT_ROWS } from '#kits/http/number-floor';
import { textOf } from '#kits/records/json-record';

// A type alias, since an interface would not count as JSON.
/** How the records write their cursor. It is remembered, since the next run needs it before its first request. */
export type CursorStyle = {
  written: 'zoned' | 'zoneless' | 'date' | 'number';
  /** Set if a space stands between the day and the time. */
  isSpaced?: true;
  /** The zone furthest behind UTC that a time has had, such as `-08:00`. */
  zone?: string;
  /** Set for Unix times, to their units in a second. */
  perSecond?: number;
  /** Whether a record has had no cursor. A service's filter would leave out such records. */
  hasNulls?: boolean;
};

const ZONE_BEHIND = /-(\d\d):?(\d\d)?$/;
const UNIX_UNITS = [1, 1000, 1_000_000];
/** Smaller numbers are more likely ids than times before September 2001. */
const FIRST_UNIX_SECOND = 1e9;

/** Follows the values of a cursor, to find what they are and which is the highest. */
export class CursorSurvey {
  /** The highest keys, in no order until `highest` sorts them. */
  private top: string[] = [];
  private hasNulls = false;
  private knownScale?: CursorScale;

  constructor(
    readonly column: string,
    private known?: CursorStyle,
  ) {}

  get style(): CursorStyle | undefined {
    return this.known && { ...this.known, hasNulls: this.hasNulls || this.known.hasNulls };
  }

  get scale(): CursorScale {
    return (this.knownScale ??= this.known?.written === 'number' ? numbers(this.known.perSecond) : TIMES);
  }

  /** Returns the value's key, or the empty string if it has no value. */
  add(json = 'null'): string {
    if (json === 'null' || json === '""') return ((this.hasNulls = true), '');
    const text = textOf(json);
    if (!this.known) this.learn({ written: styleOf(text) });
    if (this.known?.written === 'number' && !this.known.perSecond) {
      const isPast = (units: number): boolean => (Number(text) / units) * 1000 < Date.now() + DAY_MS;
      const perSecond = UNIX_UNITS.find((units) => Number(text) / units >= FIRST_UNIX_SECOND && isPast(units));
      if (perSecond) this.learn({ ...this.known, perSecond });
    }
    const key = this.keyOf(text);
    if (key === null) {
      // The value itself is not shown, since the column may be one to mask.
      throw new MillraceError('bad_value', `the cursor "${this.column}" has a value that is not ${this.scale.wanted}`);
    }
    if (this.known && this.known.written !== 'number') this.noteSpelling(this.known, text);
    if (!this.scale.isTime) this.top.push(key);
    else if (key > (this.highest(0) ?? '')) this.top = [key];
    if (this.top.length > 2 * RECENT_ROWS) this.top = this.top.sort().slice(-RECENT_ROWS - 1);
    return key;
  }

  /** Returns the key that lies `skip` records below the highest. Of times, only the highest is known. */
  highest(skip: number): string | null {
    return this.top.sort().at(-1 - skip) ?? null;
  }

  keyOf(text: string): string | null {
    return this.scale.keyOf(text.replace(' UTC', 'Z').replace(/ (?=[+-]\d)/, '')) ?? null;
  }

  /**
   * Returns a value below the key, in case the service's filter excludes its bound. It is written as the records write
   * it, since a service may compare it as text or pass over its zone.
   */
  valueBelow(key: string): string | undefined {
    const { written, isSpaced, zone } = this.known ?? {};
    if (written === 'number') return this.scale.textOf(this.scale.before(key, 1, 0));
    const time = wholeSecond(key, -1 - secondsBehind(zone)).replace('T', isSpaced ? ' ' : 'T');
    return written && { zoned: time + (zone ?? 'Z'), zoneless: time, date: time.slice(0, 10) }[written];
  }

  private noteSpelling(style: CursorStyle, text: string): void {
    if (text[10] === ' ' && !style.isSpaced) this.known = style = { ...style, isSpaced: true };
    const zone = style.written === 'zoned' ? ZONE_BEHIND.exec(text.slice(16))?.[0] : undefined;
    if (secondsBehind(zone) > secondsBehind(style.zone)) this.known = { ...style, zone };
  }

  private learn(style: CursorStyle): void {
    [this.known, this.knownScale] = [style, undefined];
  }
}

function secondsBehind(zone = ''): number {
  const [, hours = 0, minutes = 0] = ZONE_BEHIND.exec(zone) ?? [];
  return Number(hours) * 3600 + Number(minutes) * 60;
}

function styleOf(text: string): CursorStyle['written'] {
  if (/^[\d.]+$/.test(text)) return 'number';
  return !text.includes(':') ? 'date' : /(Z|UTC|[+-]\d\d(:?\d\d)?)$/.test(text) ? 'zoned' : 'zoneless';
}

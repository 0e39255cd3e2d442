import { type Incremental, MillraceError, type Position, type ReadRequest } from '#model';
import { type CursorScale, TIMES } from './cursor-scales.js';
import { extendTrail, RECENT_ROWS, STRAY_ROWS, type Trail } from './number-floor.js';
import type { Advance, CursorRange, Hashing, WebCursor } from './web-table.js';

type Detail = {
  /** The first instant that the next run reads. Null means that it reads from the beginning. */
  floor: string | null;
  marks: Hashing['of'] | null;
  /**
   * Set if no row dated in the future can have moved the floor. Positions of earlier versions lack
   * it.
   */
  clocked?: true;
  /** Set if the row hashes also cover the delivered rows whose cursor is NULL. */
  nullsMarked?: true;
  trail?: Trail;
};

export interface TimeCursorOptions {
  column: string;
  /** The cursor's name in messages, if `column` is a hidden one. */
  name?: string;
  nullable: boolean;
  /** By default the values are times. All bounds are keys of the scale. */
  scale?: CursorScale;
  /** It applies only to times. */
  defaultLookback: string;
  /** How much further than the lookback the next run must go back. */
  marginMs?: number;
  /** The service's time, in milliseconds. */
  clock(): number;
  /**
   * The column's highest value, or null if it has none. It need not look below `floor`. Of numbers that are no times,
   * the value that lies `skip` rows below the highest is asked for too.
   */
  highest(floor: string | null, skip: number): Promise<string | null>;
  risks: string[];
}

/** A service reports its time only to the second. */
const CLOCK_STEP_MS = 1000;

/**
 * A cursor on a column of times or rising numbers. Web services do not report uncommitted changes, so each run reads a
 * window below the watermark again.
 */
export class TimeCursor implements WebCursor {
  private readonly scale: CursorScale;

  constructor(private readonly options: TimeCursorOptions) {
    this.scale = options.scale ?? TIMES;
  }

  async advance(request: ReadRequest, incremental: Incremental, mayHash: boolean): Promise<Advance> {
    const { from, span, idempotent, targetRecognizesRows } = request;
    const { column, name = column, nullable, defaultLookback, marginMs = 0, risks } = this.options;
    const { scale } = this;
    const before = (from?.detail ?? { floor: null, marks: null }) as Detail;
    const watermark = from?.watermark ? this.read(from.watermark) : null;
    const of = idempotent ? 'values' : 'key';
    const hashesFrom = (recordFrom: string | null, repeats: boolean): Hashing | undefined =>
      mayHash ? { of, repeats, recordFrom } : undefined;
    if (span) {
      const [start, end] = [span.from, span.to].map((text) => (text === undefined ? undefined : this.read(text)));
      const range = { column, from: start ?? null, to: end ?? null, withTo: false, nulls: false };
      // A watermark that was set by hand has no row hashes, but this span's rows need them, since
      // the next run may read them again.
      const wasSet = before.marks === null && watermark !== null && (before.floor ?? '') >= watermark;
      const hashes = before.marks === of || wasSet ? hashesFrom(before.floor, false) : undefined;
      const position = wasSet && hashes ? this.positionOf(watermark, { ...before, marks: of }) : from;
      return {
        range,
        hashes,
        keepsHashes: !wasSet,
        position,
        span: { from: start && scale.textOf(start), to: end && scale.textOf(end) },
        warnings: [],
        risks,
      };
    }

    const warnings: string[] = [];
    const repeats = mayHash && before.marks === of;
    let [start, reached] = [before.floor, watermark];
    if (!before.clocked && start !== null && start > this.now()) {
      if (!idempotent) throw aheadOfClock(name, start);
      warnings.push(`a row dated ${watermark} had moved the watermark ahead of the clock, so every row is read again`);
      [start, reached] = [null, null];
    }
    if (!idempotent && !repeats && reached !== null && (start ?? '') < reached) {
      start = scale.justAfter(reached);
      warnings.push(
        `the key is masked or the load type has changed, so no late row is looked for up to ${scale.textOf(reached)}`,
      );
    }
    const highest = later(await this.options.highest(start, 0), reached);
    const lookback = incremental.lookback ?? defaultLookback;
    const followsTrail = !scale.isTime && incremental.lookback === undefined;
    if (!scale.isTime && typeof incremental.lookback === 'string')
      throw new MillraceError('invalid_config', `incremental.lookback must be a number, as "${name}" is`);
    const lookBackFrom = (key: string): string => scale.before(key, lookback, marginMs);
    // Without row hashes a row may be read only once, so it waits until no late row can still
    // appear below it.
    const readsOnce = !idempotent && !mayHash;
    if (readsOnce && !scale.isTime && lookback !== 0) throw unknownLateRows();
    const limit = readsOnce ? lookBackFrom(this.now()) : this.now();
    // A row dated in the future is loaded, but must not move the watermark past the rows that are
    // yet to be written.
    const bound = highest !== null && highest > limit ? later(limit, reached) : highest;
    if (readsOnce && bound !== highest) warnings.push(`the key is masked, so rows after ${bound} wait for a later run`);
    const { settled, trail } =
      followsTrail && bound !== null
        ? await this.trailTo(bound, start, before.trail, watermark === null)
        : { settled: bound && (readsOnce ? scale.justAfter(bound) : lookBackFrom(bound)), trail: undefined };
    const floor = later(start, settled);
    const nulls = from === null || (nullable && incremental.nulls !== 'ignore');
    const doubtsNulls = nulls && from !== null && !idempotent && !(repeats && before.nullsMarked);
    if (doubtsNulls && !targetRecognizesRows) {
      if (!mayHash) throw unknownNulls(name);
      warnings.push(`no record tells which rows with no ${name} were loaded, so this run takes them all for loaded`);
    }
    return {
      range: { column, from: start, to: (readsOnce ? bound : highest) ?? scale.lowest, withTo: true, nulls },
      hashes: hashesFrom(floor, repeats),
      doubtsNulls,
      position: this.positionOf(bound, {
        floor,
        marks: mayHash ? of : null,
        ...(nulls && { nullsMarked: true }),
        ...(trail && { trail }),
      }),
      warnings,
      risks: [
        `a row that shows up more than ${followsTrail ? '15m after a higher one' : `${lookback} below the watermark`} is missed; see incremental.lookback`,
        ...risks,
      ],
    };
  }

  positionAt(text: string, { operator }: Incremental): Position {
    const watermark = this.read(text);
    return this.positionOf(watermark, {
      floor: operator === '>=' ? watermark : this.scale.justAfter(watermark),
      marks: null,
    });
  }

  windowOf(position: Position, { nulls }: Incremental): CursorRange {
    const to = position.watermark ? this.read(position.watermark) : this.scale.lowest;
    return { column: this.options.column, from: floorOf(position), to, withTo: true, nulls: nulls !== 'ignore' };
  }

  private async trailTo(
    highest: string,
    floor: string | null,
    before: Trail = [],
    isFirst: boolean,
  ): Promise<ReturnType<typeof extendTrail>> {
    const next = extendTrail(before, highest, this.options.clock());
    if (!isFirst && next.settled === null) return next;
    const belowNewest = await this.options.highest(floor, isFirst ? RECENT_ROWS : STRAY_ROWS);
    return isFirst || (belowNewest ?? '') < (next.settled ?? '') ? { ...next, settled: belowNewest } : next;
  }

  private positionOf(key: string | null, detail: Detail): Position {
    return { kind: 'api', watermark: key && this.scale.textOf(key), detail: { ...detail, clocked: true } };
  }

  private now(): string {
    return this.scale.at(this.options.clock() + CLOCK_STEP_MS);
  }

  private read(text: string): string {
    const key = this.scale.keyOf(text);
    if (key) return key;
    const { column, name = column } = this.options;
    throw new MillraceError('invalid_config', `"${text}" is not ${this.scale.wanted}, which ${name} is`);
  }
}

export function later(a: string | null, b: string | null): string | null {
  return (a ?? '') > (b ?? '') ? a : b;
}

/** The key from which a run at this position reads, or null if it reads from the beginning. */
export function floorOf(position: Position | null): string | null {
  return (position?.detail as Detail | undefined)?.floor ?? null;
}

function unknownLateRows(): MillraceError {
  return new MillraceError(
    'invalid_config',
    'without an unmasked key, no late row can be told from a loaded one; ' +
      'use incremental_upsert, or set incremental.lookback to 0 if no row can be late',
  );
}

function unknownNulls(column: string): MillraceError {
  return new MillraceError(
    'invalid_config',
    `the key is masked and this target cannot be compared with the source, so a new row with no ${column} cannot be told from one that was loaded; ` +
      'use a cursor that every row has, or set incremental.nulls to "ignore" to go without such rows',
  );
}

function aheadOfClock(column: string, floor: string): MillraceError {
  return new MillraceError(
    'source_changed',
    `a row with ${column} in the future moved the watermark to ${floor}, and the rows since then were not loaded; ` +
      'after "millrace state reset", a run reads them',
  );
}

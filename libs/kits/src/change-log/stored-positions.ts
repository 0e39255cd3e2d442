import type { Position, Reload } from '#model';
import { type CapturedTable, type ChangeLog, positionLost } from './change-log.js';
import type { Continuity } from './continuity.js';
import { asJson } from './log-context.js';

const REWOUND = "the source's log may have been reset or restored since the last run";

/** Says why the position is lost, unless the log has every change since. */
export async function lossOf(
  log: ChangeLog,
  captured: CapturedTable,
  { watermark, detail }: Position,
): Promise<Reload | undefined> {
  if (watermark === null) return undefined;
  const cause = await log.whyLost(captured, watermark);
  if (cause !== undefined) return positionLost(watermark, cause).reload;
  const history = (detail as Continuity | undefined)?.history;
  const continues = history === undefined || (await log.continues(captured, watermark, history));
  return continues ? undefined : { reason: REWOUND, isLost: true };
}

/** Gives each position the sealed form of its history, by which `lossOf` later tells whether the log continues. */
export async function withSealedHistories(log: ChangeLog, positions: Position[]): Promise<Position[]> {
  const sealed = new Map<string, string>();
  const results: Position[] = [];
  for (const position of positions) {
    const detail = position.detail as Continuity | undefined;
    // A position that was set by hand has no history.
    const history = detail?.history;
    if (history && !sealed.has(history)) sealed.set(history, await log.sealHistory(history));
    results.push(history ? { ...position, detail: asJson({ ...detail, history: sealed.get(history) }) } : position);
  }
  return results;
}

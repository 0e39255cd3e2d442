// The package's entry `millrace/connector/rows`: the kit for a system without SQL, whose rows pass through JavaScript.

// Reading: cursors, ranges, masks, row hashes and comparisons, for tables that only yield their rows
export { CHANGE_COLUMNS } from '#kits/change-log/changed-rows';
export { type CursorScale, TIMES } from '#kits/http/cursor-scales';
export { instantAt, millisecondsAt } from '#kits/http/instants';
export { ScannedRows } from '#kits/http/scanned-rows';
export { shapeRows, type Shaping } from '#kits/http/shape-rows';
export { TimeCursor } from '#kits/http/time-cursor';
export { WebSource } from '#kits/http/web-source';
export type { Advance, Division, Hashing, Wanted, WebCursor, WebTable } from '#kits/http/web-table';
export { FlatNames } from '#kits/records/flat-names';

// Loading: which staged rows are to be written, and the errors of a state that has moved
export type { HashCounts } from '#kits/files/manifests/manifest';
export { onlyLoadOf } from '#kits/files/manifests/manifest-store';
export { RowHashTally } from '#kits/files/manifests/row-hash-tally';
export { LatestRows, rowsOfChunks } from '#kits/records/latest-rows';
export { alreadyHasState, changedDuringRename } from '#kits/state/state-errors';
export { superseded } from '#kits/state/superseded';

import { type ComparedRows, type ReadPlan, type RowChooser, type RowSet, withAllRows } from '#model';
import { ScannedRows } from './scanned-rows.js';
import type { Shaping } from './shape-rows.js';
import { WebSource } from './web-source.js';

/** A web source that can be verified. Its tables must have the same rows whichever of their columns are read. */
export class ComparableSource extends WebSource {
  async compare(request: ComparedRows): Promise<RowSet> {
    return new ScannedRows(await this.tableOf(withAllRows(request.selection)), request);
  }

  async *readChosen(read: ReadPlan, request: ComparedRows, choose: RowChooser): AsyncGenerator<Uint8Array> {
    yield* new ScannedRows(await this.tableOf(read.selection), request).chosen(read.context as Shaping, choose);
  }
}

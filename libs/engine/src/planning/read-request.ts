import {
  changeFeedOf,
  feedUseOf,
  incrementalOf,
  itemAt,
  keepsPosition,
  type Mapping,
  type ReadRequest,
  takesRowsAgain,
} from '#model';
import { markSecretId } from '../values/mask-rows.js';
import type { Destination } from './destination.js';

export type Purpose = 'run' | 'preview' | 'check' | 'verify';

/** What `copy` asks of its source for destinations that stand at one position. It goes on from that if `positioned`. */
export function requestFor(
  copy: Mapping,
  group: Destination[],
  positioned: boolean,
  purpose: Purpose,
): Omit<ReadRequest, 'selection' | 'columns' | 'key' | 'mayHold'> {
  const { mapping, stored, options } = itemAt(group, 0);
  return {
    ...(positioned && {
      incremental: incrementalOf(copy),
      // A comparison reads the table as it is.
      changes: purpose === 'verify' ? undefined : changeFeedOf(copy),
      feed: feedUseOf(copy),
      span: options.range,
    }),
    peeks: purpose !== 'run' || mapping.oneOff,
    from: positioned && keepsPosition(copy) ? stored.position : null,
    idempotent: group.every((destination) => takesRowsAgain(destination.mapping)),
    secretId: markSecretId(mapping),
    extractors: copy.extractors ?? 1,
    split: copy.split,
    probeEmpty: positioned && probesEmpty(mapping, purpose),
    probeRisks: purpose === 'preview',
  };
}

export function probesEmpty({ options }: Mapping, purpose: Purpose): boolean {
  return purpose !== 'check' && options?.failOnEmptySource === true;
}

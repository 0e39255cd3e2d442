import {
  changeFeedOf,
  feedUseOf,
  incrementalOf,
  isAggregated,
  itemAt,
  keepsPosition,
  type Mapping,
  type ReadRequest,
  toleratesRepeatedRows,
} from '#model';
import { hashSecretId } from '../values/mask-rows.js';
import type { Destination } from './destination.js';
import type { Purpose } from './purpose.js';
import { recognizesMergedRows } from './recognition.js';

/**
 * Builds what `copy` asks of its source for destinations at one position. If `positioned`, the read continues from
 * there.
 */
export function requestFor(
  copy: Mapping,
  group: Destination[],
  positioned: boolean,
  purpose: Purpose,
): Omit<ReadRequest, 'selection' | 'columns' | 'key' | 'mayHoldSnapshot'> {
  const { mapping, stored, options } = itemAt(group, 0);
  const feed = feedUseOf(copy);
  const idempotent = group.every((destination) => toleratesRepeatedRows(destination.mapping));
  return {
    ...(positioned && {
      incremental: incrementalOf(copy),
      // A comparison reads the table as it is.
      changes: purpose === 'verify' ? undefined : changeFeedOf(copy),
      // Only a first run may skip the snapshot. After a reset, the target would otherwise miss the changes in between.
      feed: feed && group.some((one) => one.reload ?? one.stored.columns) ? { ...feed, snapshot: 'initial' } : feed,
      span: options.range,
      joins: (mapping.source.from?.length ?? 0) > 1 && !isAggregated(mapping),
    }),
    dryRun: purpose !== 'run' || mapping.oneOff,
    from: positioned && keepsPosition(copy) ? stored.position : null,
    idempotent,
    targetRecognizesRows: group.every(recognizesMergedRows),
    keepsRejects: mapping.rejects !== undefined,
    secretId: hashSecretId(mapping),
    extractors: copy.extractors ?? 1,
    split: copy.split,
    probeEmpty: positioned && probesEmpty(mapping, purpose),
    probeTypes: (purpose === 'run' || purpose === 'preview') && group.some(({ target }) => target.columns === null),
    probeRisks: purpose === 'preview',
  };
}

export function probesEmpty({ options }: Mapping, purpose: Purpose): boolean {
  return purpose !== 'check' && options?.failOnEmptySource === true;
}

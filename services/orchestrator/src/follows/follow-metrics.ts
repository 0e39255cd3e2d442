import { Injectable } from '@nestjs/common';
import { Follows } from '#metadata';
import { servedFollowSchema } from '#model';
import { sharedByScrape, Telemetry } from '#platform';
import { FollowsService, servedFollowOf } from './follows.service.js';

/** These gauges come from the metadata and not from the followers, since lag matters most when no follower is there. */
@Injectable()
export class FollowMetrics {
  constructor(telemetry: Telemetry, follows: Follows, service: FollowsService) {
    const records = sharedByScrape(() => follows.list());
    telemetry.measureByMapping(
      'millrace_follow_lag_seconds',
      'How long ago the target of a followed mapping was known to be current',
      records,
      ({ lagSeconds }) => lagSeconds,
    );
    telemetry.measureByMapping(
      'millrace_follow_interval_seconds',
      "The pause between a followed mapping's runs, which its lag may reach in normal work",
      records,
      ({ intervalSeconds }) => intervalSeconds,
    );
    telemetry.measureByMapping(
      'millrace_follow_lag_bytes',
      "The source's log that a followed mapping has not loaded",
      () => service.list(),
      ({ lagBytes }) => lagBytes,
    );
    telemetry.measure(
      'millrace_follow_state',
      '1 for the state of a followed mapping',
      ['mapping', 'state'],
      async () =>
        (await records()).map(servedFollowOf).flatMap(({ mapping, state: present }) =>
          servedFollowSchema.shape.state.options.map((state) => ({
            labels: { mapping, state },
            value: Number(state === present),
          })),
        ),
    );
  }
}

import { Injectable } from '@nestjs/common';
import { Activity, Follows, Schedules } from '#metadata';
import { listsBy } from '#model';
import { Telemetry } from '#platform';
import { staleTimeOf, type Summary } from './health.js';

/** Gathers what a mapping's health depends on, for the API and for the alert MillraceMappingStale. */
@Injectable()
export class MappingSummaries {
  constructor(
    private readonly activity: Activity,
    private readonly follows: Follows,
    private readonly schedules: Schedules,
    telemetry: Telemetry,
  ) {
    telemetry.measureByMapping(
      'millrace_stale_after_timestamp_seconds',
      'When a mapping becomes stale, unless it succeeds again',
      async () => (await this.list()).map((summary) => ({ mapping: summary.name, time: staleTimeOf(summary) })),
      ({ time }) => (time === null ? null : time / 1000),
    );
  }

  /** Summarizes every stored mapping, or only the named one. */
  async list(name?: string): Promise<Summary[]> {
    const records = await this.follows.list(name === undefined ? undefined : [name]);
    const follows = new Map(records.map((follow) => [follow.mapping, follow]));
    const schedules = listsBy(await this.schedules.ofMappings(), ({ mapping }) => mapping);
    return (await this.activity.summaries(name)).map((summary) => ({
      ...summary,
      follow: follows.get(summary.name),
      schedules: schedules.get(summary.name) ?? [],
    }));
  }
}

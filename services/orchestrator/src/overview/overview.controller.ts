import { Get, Inject, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { findWritten, writtenNamesOf } from '#engine';
import { Activity, Catalog, NextRuns, type Page, pageOf, RunRecords } from '#metadata';
import {
  destinationsOf,
  hideSecrets,
  itemAt,
  keepsPosition,
  mappingSchema,
  runnable,
  type WrittenMapping,
} from '#model';
import { type QueueWatcher, WORKER_ROLES } from '#platform';
import { ApiController } from '../api/api-controller.js';
import { isAfter } from '../api/paging.js';
import { Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { FollowsService } from '../follows/follows.service.js';
import { QUEUES } from '../tokens.js';
import { healthOf, isFailing, type Summary } from './health.js';
import { MappingSummaries } from './mapping-summaries.js';
import {
  type MappingStatus,
  oneStatusQuerySchema,
  type Overview,
  type OverviewQuery,
  overviewQuerySchema,
  overviewSchema,
  statusPageSchema,
  type StatusQuery,
  statusQuerySchema,
  statusSchema,
} from './overview-schemas.js';

const HOUR_SECONDS = 3600;
const PERIODS = { day: { count: 24, hours: 1 }, week: { count: 28, hours: 6 }, month: { count: 30, hours: 24 } };

@ApiController()
export class OverviewController {
  constructor(
    private readonly catalog: Catalog,
    private readonly activity: Activity,
    private readonly records: RunRecords,
    private readonly follows: FollowsService,
    private readonly nextRuns: NextRuns,
    private readonly summaries: MappingSummaries,
    @Inject(QUEUES) private readonly queues: QueueWatcher,
  ) {}

  @Get('overview')
  @ApiOperation({ summary: 'Count mappings by health, rows over time, and the jobs and workers of each queue' })
  @ApiOkResponse({ standardSchema: overviewSchema })
  async overview(@Query({ schema: overviewQuerySchema }) { period, staleHours }: OverviewQuery): Promise<Overview> {
    const mappings = { running: 0, cut_over: 0, failed: 0, stale: 0, healthy: 0, new: 0 };
    for (const summary of await this.summaries.list()) mappings[healthOf(summary, staleHours)]++;
    const intervals = await this.activity.intervals(PERIODS[period].count, PERIODS[period].hours * HOUR_SECONDS);
    const loads = WORKER_ROLES.map(async (role) => ({ role, ...(await this.queues.loadOf(role)) }));
    const queues = await Promise.all(loads).catch(() => null);
    return {
      connections: (await this.catalog.read((view) => view.connectionsAfter())).length,
      mappings,
      runs: { queued: await this.records.count('queued', true), running: await this.records.count('running', true) },
      intervals: intervals.map((interval) => ({ ...interval, from: interval.from.toISOString() })),
      queues,
    };
  }

  @Get('mapping-statuses')
  @ApiOperation({ summary: 'Search mappings, and list them by name with their health and last run' })
  @ApiOkResponse({ standardSchema: statusPageSchema })
  async statuses(
    @Query({ schema: statusQuerySchema }) query: StatusQuery,
  ): Promise<Page<MappingStatus> & { total: number }> {
    const { search = '', connection, health, failing, staleHours, limit, after } = query;
    const summaries = new Map((await this.summaries.list()).map((summary) => [summary.name, summary]));
    // Mappings are stored encrypted, so the database cannot search them.
    const stored = await this.catalog.read((view) =>
      connection === undefined ? view.allMappings() : view.mappingsUsing(connection),
    );
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const matching = stored
      .map((mapping) => hideSecrets(mappingSchema, mapping))
      .flatMap((mapping) => {
        const summary = summaries.get(mapping.name);
        if (!summary || (health && healthOf(summary, staleHours) !== health)) return [];
        if (failing !== undefined && isFailing(summary) !== failing) return [];
        const text = words.length > 0 ? textOf(mapping).toLowerCase() : '';
        return words.every((word) => text.includes(word)) ? { mapping, summary } : [];
      });
    const remaining = matching.filter(({ mapping }) => isAfter(mapping.name, after));
    const { items, next } = pageOf(remaining, limit, ({ mapping }) => mapping.name);
    return { items: await this.statusesOf(items, staleHours), next, total: matching.length };
  }

  @Get('mappings/:name/status')
  @ApiOperation({ summary: "Show a mapping's health and last run; for a table of a wildcard, the wildcard's" })
  @ApiOkResponse({ standardSchema: statusSchema })
  async status(
    @ResourceName() name: string,
    @Query({ schema: oneStatusQuerySchema }) { staleHours }: { staleHours: number },
  ): Promise<MappingStatus> {
    const mapping = findWritten(name, await this.catalog.read((view) => view.mappingsNamed(writtenNamesOf(name))));
    const [summary] = mapping ? await this.summaries.list(mapping.name) : [];
    if (!mapping || !summary) throw Problem.notFound('mapping', name);
    return itemAt(await this.statusesOf([{ mapping: hideSecrets(mappingSchema, mapping), summary }], staleHours), 0);
  }

  private async statusesOf(
    found: { mapping: WrittenMapping; summary: Summary }[],
    staleHours: number,
  ): Promise<MappingStatus[]> {
    const runs = await this.activity.runs(
      found.flatMap(({ summary }) => [summary.lastRunId ?? [], summary.failedRunId ?? []].flat()),
    );
    const held = await this.nextRuns.all();
    const follows = await this.follows.list(found.flatMap(({ summary }) => summary.follow?.mapping ?? []));
    return found.map(({ mapping, summary }) => ({
      name: mapping.name,
      health: healthOf(summary, staleHours),
      succeededAt: (summary.follow?.currentAt ?? summary.succeededAt)?.toISOString() ?? null,
      lastRun: runs.find(({ id }) => id === summary.lastRunId) ?? null,
      failedRun: runs.find(({ id }) => id === summary.failedRunId) ?? null,
      held: held.flatMap(({ written, ...one }) => (written === mapping.name ? one : [])),
      keepsPosition: destinationsOf(runnable(mapping)).some(keepsPosition),
      follow: follows.find((follow) => follow.mapping === mapping.name) ?? null,
      mapping,
    }));
  }
}

/** Returns the text to search: only the values, because the keys are the same in every mapping. */
function textOf(value: unknown): string {
  return typeof value === 'object' && value !== null ? Object.values(value).map(textOf).join('\n') : String(value);
}

import { Get, HttpStatus, Param, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { pageOf, TableRuns } from '#metadata';
import { isWildcard, runPhaseSchema, runSchema, runStatusSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { isAfter, pageQuerySchema, pageSchema } from '../api/paging.js';
import { Problem } from '../api/problem.js';
import { ResourceName } from '../api/resource-name.js';
import { MappingsService } from '../mappings/mappings.service.js';
import { RunsService } from '../runs/runs.service.js';

const statusSchema = z.enum([...runStatusSchema.options, 'new']);

const querySchema = pageQuerySchema.extend({
  after: z.string().max(2000).optional().describe('The "next" of the page before'),
  search: z.string().max(200).optional().describe("Words that must all be in the table's name, in any letter case"),
  status: statusSchema.optional(),
});

const tableSchema = z.object({
  mapping: z.string().describe('The name by which the table is run alone'),
  table: z.string(),
  run: runSchema.omit({ structure: true }).nullable(),
  progress: z
    .object({ phase: runPhaseSchema, extracted: z.int(), loaded: z.int() })
    .nullable()
    .describe('While its run is running'),
});

const tablesSchema = pageSchema(tableSchema).extend({
  total: z.int().describe('Of those that match, over all pages'),
  counts: z
    .object(Object.fromEntries(statusSchema.options.map((status) => [status, z.int()])))
    .describe('Of all tables, whether or not they match'),
});

type TableQuery = z.infer<typeof querySchema>;
type Table = z.infer<typeof tableSchema>;
type Status = z.infer<typeof statusSchema>;
type Tables = { items: Table[]; next: string | null; total: number; counts: Record<Status, number> };
type Head = { id?: string; mapping: string; status: Status };

/** Lists the tables of a wildcard in pages, since there may be thousands. */
@ApiController()
export class TablesController {
  constructor(
    private readonly tableRuns: TableRuns,
    private readonly mappings: MappingsService,
    private readonly runs: RunsService,
  ) {}

  @Get('mappings/:name/tables')
  @ApiOperation({ summary: "List a wildcard's tables by name, failed ones first, each with its latest run" })
  @ApiOkResponse({ standardSchema: tablesSchema })
  async ofMapping(@ResourceName() name: string, @Query({ schema: querySchema }) query: TableQuery): Promise<Tables> {
    if (!isWildcard(await this.mappings.get(name))) {
      throw new Problem(HttpStatus.BAD_REQUEST, `mapping "${name}" is not a wildcard`);
    }
    const recorded = await this.tableRuns.ofWildcard(name);
    if (recorded.length > 0) return this.page(name, recorded, query);
    // Only a wildcard that has never run is listed at its source, which a page that polls would keep busy.
    const names = (await this.mappings.resolve(name)).mappings.map((mapping) => mapping.name);
    names.sort((a, b) => (isAfter(a, b) ? 1 : -1));
    return this.page(
      name,
      names.map((mapping) => ({ mapping, status: 'new' })),
      query,
    );
  }

  @Get('runs/:id/tables')
  @ApiOperation({ summary: "List the children of a wildcard's or a workflow's run by name, failed ones first" })
  @ApiOkResponse({ standardSchema: tablesSchema })
  async ofRun(@Param('id') id: string, @Query({ schema: querySchema }) query: TableQuery): Promise<Tables> {
    const { mapping } = await this.runs.get(id, false);
    return this.page(mapping, await this.tableRuns.ofParent(id), query);
  }

  private async page(
    wildcard: string,
    all: Head[],
    { search = '', status, limit, after }: TableQuery,
  ): Promise<Tables> {
    const tableOf = (mapping: string): string =>
      mapping.startsWith(`${wildcard}.`) ? mapping.slice(wildcard.length + 1) : mapping;
    const counts = { new: 0, queued: 0, running: 0, succeeded: 0, failed: 0, cancelled: 0 };
    for (const head of all) counts[head.status]++;
    const words = search.toLowerCase().split(/\s+/);
    const matching = all.filter(
      (head) =>
        head.status === (status ?? head.status) &&
        words.every((word) => tableOf(head.mapping).toLowerCase().includes(word)),
    );
    const remaining = matching
      .toSorted((a, b) => rankOf(a) - rankOf(b))
      .filter((head) => isAfter(cursorOf(head), after));
    const { items: heads, next } = pageOf(remaining, limit, cursorOf);
    const found = await this.tableRuns.find(heads.flatMap(({ id }) => id ?? []));
    const byId = new Map(found.map((one) => [one.run.id, one]));
    const items = heads.map(({ id = '', mapping }): Table => {
      const { run, progress } = byId.get(id) ?? {};
      const { phase = 'planning', partitions = [] } = progress ?? {};
      const sum = (kind: 'rows' | 'loadedRows'): number => partitions.reduce((total, one) => total + one[kind], 0);
      return {
        mapping,
        table: tableOf(mapping),
        run: run ? Object.assign(run, { structure: undefined }) : null,
        progress: run?.status === 'running' ? { phase, extracted: sum('rows'), loaded: sum('loadedRows') } : null,
      };
    });
    return { items, next, total: matching.length, counts };
  }
}

/** Failed tables come first, since they would otherwise be lost among thousands. */
function rankOf({ status }: Head): number {
  return status === 'failed' ? 0 : 1;
}

function cursorOf(head: Head): string {
  return `${rankOf(head)}${head.mapping}`;
}

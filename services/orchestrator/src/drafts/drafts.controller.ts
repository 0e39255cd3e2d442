import { Body } from '@nestjs/common';
import { z } from 'zod';
import { checkMapping, type Connections } from '#engine';
import { Catalog } from '#metadata';
import {
  checkConfig,
  type Column,
  fileSettingsSchema,
  isWildcard,
  mappingSchema,
  resourceNameSchema,
  targetTableOf,
  withFileTarget,
  withName,
  type WrittenInput,
} from '#model';
import { ApiController } from '../api/api-controller.js';
import { asProblem, errorsOf, errorsSchema, Problem } from '../api/problem.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import {
  type ConnectionBody,
  connectionBodySchema,
  type ConnectionTest,
  connectionTestSchema,
} from '../connections/connection-schemas.js';
import { ConnectionsService } from '../connections/connections.service.js';
import { KeepsSecrets } from '../secrets/keeps-secrets.js';
import { DraftRoute, draftSchema } from './draft-route.js';
import { matchColumns } from './match-columns.js';

const draftCheckSchema = z.object({
  name: z.string().nullable().describe('The name made from source and target. Null while they are incomplete'),
  errors: errorsSchema,
});

const text = z.string().min(1).optional();
const place = { connection: resourceNameSchema, schema: text, table: text };
const endsSchema = z.strictObject({
  source: z
    .strictObject({ ...place, query: text, file: fileSettingsSchema.optional() })
    .refine(({ table, query }) => (table === undefined) !== (query === undefined), 'needs either "table" or "query"'),
  target: z.strictObject(place).optional(),
});
const columnsSchema = z.array(z.object({ name: z.string(), type: z.string() }));
const comparisonSchema = z.object({
  source: columnsSchema,
  primaryKey: z.array(z.string()),
  target: columnsSchema.nullable().describe('Null if the table does not exist yet'),
  matches: z
    .array(z.object({ name: z.string(), sourceColumn: z.string() }))
    .describe('Columns whose names differ only in letter case and punctuation'),
});

/** Routes that check a connection or a mapping while it is being edited. They store nothing. */
@ApiController('drafts')
export class DraftsController {
  constructor(
    private readonly catalog: Catalog,
    private readonly connections: ConnectionsService,
    private readonly opener: ConnectionOpener,
  ) {}

  @DraftRoute('connection', 'Try a connection that is not stored', connectionTestSchema)
  @KeepsSecrets('connection')
  test(
    @Body({ schema: connectionBodySchema }) { name = 'new', ...connection }: ConnectionBody,
  ): Promise<ConnectionTest> {
    return this.connections.tryOut(name, connection);
  }

  @DraftRoute('mapping', 'Check a mapping without connecting, and give its automatic name', draftCheckSchema)
  @KeepsSecrets('draft')
  async check(
    @Body({ schema: draftSchema }) draft: Record<string, unknown>,
  ): Promise<z.infer<typeof draftCheckSchema>> {
    const checked = checkConfig(mappingSchema, draft);
    const connections = await this.catalog.read((view) => view.allConnections());
    const problems = checked.problems ?? checkMapping(checked.value, connections, this.opener.connectors);
    // The automatic name is made from the source and targets alone, so that mistakes in other settings do not hide it.
    const ends = checked.problems
      ? mappingSchema.safeParse({ source: draft.source, target: draft.target, targets: draft.targets }).data
      : checked.value;
    return {
      name: ends ? withName<WrittenInput>({ ...ends, name: undefined }).name : null,
      errors: errorsOf(problems),
    };
  }

  @DraftRoute('columns', "List a source's and a target's columns, and match their names", comparisonSchema)
  async columns(
    @Body({ schema: endsSchema }) { source, target }: z.infer<typeof endsSchema>,
  ): Promise<z.infer<typeof comparisonSchema>> {
    if (isWildcard({ source })) throw Problem.invalid([{ path: ['source', 'table'], message: 'must be one table' }]);
    const connections = this.opener.open(await this.catalog.read((view) => view.allConnections()));
    const described = await connections
      .withSource(source.connection, (session) => session.describe(source))
      .catch(asProblem);
    const hasTable = target && (target.table ?? source.table) !== undefined;
    const existing = hasTable ? await targetColumns({ name: '', source, target }, connections).catch(asProblem) : null;
    const names = (columns: Column[]): string[] => columns.map(({ name }) => name);
    const shown = ({ name, native }: Column): { name: string; type: string } => ({ name, type: native.name });
    return {
      source: described.columns.map(shown),
      primaryKey: described.primaryKey,
      target: existing?.map(shown) ?? null,
      matches: matchColumns(names(described.columns), names(existing ?? [])),
    };
  }
}

async function targetColumns(
  ends: Required<z.infer<typeof endsSchema>> & { name: string },
  connections: Connections,
): Promise<Column[] | null> {
  const mapping = connections.isFolder(ends.source.connection) ? withFileTarget(ends) : ends;
  const table = targetTableOf(connections.withNameCase(mapping));
  return (await connections.withTarget(ends.target.connection, (session) => session.inspect(table), 'read')).columns;
}

import { Get, Inject, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { checkMapping } from '#engine';
import { Catalog } from '#metadata';
import {
  connectionSchemaOf,
  type ConnectorRegistry,
  LOAD_OF_SETTING,
  LOAD_TYPES,
  type LoadType,
  type LoadTypeDefinition,
  mappingSchema,
  matchesKeys,
  resourceNameSchema,
  workflowSchema,
} from '#model';
import { ApiController } from '../api/api-controller.js';
import { Problem } from '../api/problem.js';
import { CONNECTORS } from '../tokens.js';

const jsonSchema = z.record(z.string(), z.unknown());
const schemasSchema = z.object({ connection: jsonSchema, mapping: jsonSchema, workflow: jsonSchema });

const pairSchema = z.strictObject({ source: resourceNameSchema, target: resourceNameSchema });
const loadTypesSchema = z.object({
  items: z.array(
    z.object({
      name: z.string(),
      refusal: z.string().nullable().describe('Null if the pair allows it'),
      reads: z.string().describe('"all", "new range" (it needs a cursor), "either", or a change feed'),
      usesKey: z.boolean(),
      replaces: z.boolean(),
      ifExists: z.string(),
      ifNotExists: z.string(),
      ifAbsent: z.string(),
      settings: z.array(z.string()).describe('Keys of a mapping that belong to this load type'),
    }),
  ),
});

/** Serves the schemas and load-type rules, so that an editor needs no copy of them. */
@ApiController()
export class RulesController {
  private schemas?: z.infer<typeof schemasSchema>;

  constructor(
    private readonly catalog: Catalog,
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
  ) {}

  @Get('schemas')
  @ApiOperation({ summary: 'The JSON Schemas of a connection, a mapping and a workflow; secrets are writeOnly' })
  @ApiOkResponse({ standardSchema: schemasSchema })
  showSchemas(): z.infer<typeof schemasSchema> {
    return (this.schemas ??= {
      connection: forEditors(connectionSchemaOf(this.connectors)),
      mapping: forEditors(mappingSchema),
      workflow: forEditors(workflowSchema),
    });
  }

  @Get('load-types')
  @ApiOperation({ summary: 'List the load types with their rules, and which of them a pair of connections allows' })
  @ApiOkResponse({ standardSchema: loadTypesSchema })
  async loadTypes(
    @Query({ schema: pairSchema }) { source, target }: z.infer<typeof pairSchema>,
  ): Promise<z.infer<typeof loadTypesSchema>> {
    const connections = await this.catalog.read((view) => view.allConnections());
    const ends = { source: { connection: source, table: 'from' }, target: { connection: target, table: 'to' } };
    const items = (Object.entries(LOAD_TYPES) as [LoadType, LoadTypeDefinition][]).map(([load, rules]) => {
      const { reads, replaces = false, ifExists, ifNotExists, ifAbsent } = rules;
      const incremental = reads === 'new range' ? { column: 'cursor' } : undefined;
      const problems = checkMapping({ ...ends, load, incremental }, connections, this.connectors);
      const unusable = problems.filter(({ path }) => path.at(-1) === 'connection');
      if (unusable.length > 0) throw Problem.invalid(unusable);
      const refusal = problems.find(({ path }) => path.at(-1) === 'load')?.message ?? null;
      const settings = Object.entries(LOAD_OF_SETTING).flatMap(([key, owner]) => (owner === load ? key : []));
      return {
        name: load,
        refusal,
        settings,
        reads,
        usesKey: matchesKeys(rules),
        replaces,
        ifExists,
        ifNotExists,
        ifAbsent,
      };
    });
    return { items };
  }
}

function forEditors(schema: z.ZodType): Record<string, unknown> {
  return z.toJSONSchema(schema, { io: 'input' });
}

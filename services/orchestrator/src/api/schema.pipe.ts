import { type ArgumentMetadata, Inject, Injectable, type PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import { checkConfig, type ConnectorRegistry } from '#model';
import { connectionBodySchema, connectionBodySchemaOf } from '../connections/connection-schemas.js';
import { CONNECTORS } from '../tokens.js';
import { Problem } from './problem.js';

/** Checks each argument against the schema that its decorator gives, in the words used for a project file. */
@Injectable()
export class SchemaPipe implements PipeTransform {
  private readonly connectionBody: z.ZodType;

  constructor(@Inject(CONNECTORS) connectors: ConnectorRegistry) {
    this.connectionBody = connectionBodySchemaOf(connectors);
  }

  transform(value: unknown, { schema, data: name }: ArgumentMetadata): unknown {
    if (!(schema instanceof z.ZodType)) return value;
    return checked(schema === connectionBodySchema ? this.connectionBody : schema, value, name);
  }
}

export function checked<T>(schema: z.ZodType<T>, value: unknown, name?: string): T {
  const result = checkConfig(schema, value);
  if (!result.problems) return result.value;
  throw Problem.invalid(result.problems.map(({ path, message }) => ({ path: name ? [name, ...path] : path, message })));
}

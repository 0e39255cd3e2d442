import { ApiBody, type SchemaObject } from '@nestjs/swagger';
import { z } from 'zod';
import { type RunOptions, runOptionsSchema } from '#model';
import { checked } from './schema.pipe.js';

/** Describes the optional body explicitly, because Nest marks a body as required if its decorator has a schema. */
export function RunOptionsBody(): MethodDecorator {
  const schema = z.toJSONSchema(runOptionsSchema, { target: 'openapi-3.0', io: 'input' }) as SchemaObject;
  return ApiBody({ required: false, schema });
}

export function runOptionsIn(body: unknown): RunOptions {
  return body === undefined ? {} : checked(runOptionsSchema, body);
}

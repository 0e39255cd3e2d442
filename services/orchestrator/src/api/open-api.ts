import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, type OpenAPIObject, type SchemaObject, SwaggerModule } from '@nestjs/swagger';
import { VERSION } from '#platform';
import { z } from 'zod';
import { problemSchema } from './problem.js';

/** Serves the page at /docs, and the document at /docs/openapi.json. */
export function serveOpenApi(app: INestApplication): void {
  SwaggerModule.setup('docs', app, () => describeApi(app), {
    customSiteTitle: 'Millrace API',
    raw: ['json'],
    jsonDocumentUrl: 'docs/openapi.json',
    // Or the page would send this server's address to swagger.io.
    swaggerOptions: { validatorUrl: null },
  });
}

export function describeApi(app: INestApplication): OpenAPIObject {
  const base = new DocumentBuilder()
    .setTitle('Millrace')
    .setVersion(VERSION)
    .addBearerAuth({ type: 'http', bearerFormat: undefined })
    .build();
  const Problem = z.toJSONSchema(problemSchema, { target: 'openapi-3.0' }) as SchemaObject;
  return SwaggerModule.createDocument(app, { ...base, components: { ...base.components, schemas: { Problem } } });
}

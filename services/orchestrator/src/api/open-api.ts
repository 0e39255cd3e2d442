import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, type OpenAPIObject, type SchemaObject, SwaggerModule } from '@nestjs/swagger';
import type { ConnectorRegistry } from '#model';
import { VERSION } from '#platform';
import { z } from 'zod';
import { connectionBodySchemaOf } from '../connections/connection-schemas.js';
import { problemSchema } from './problem.js';

/** Serves the page at /docs, and the document at /docs/openapi.json. */
export function serveOpenApi(app: INestApplication, connectors: ConnectorRegistry): void {
  SwaggerModule.setup('docs', app, () => describeApi(app, connectors), {
    customSiteTitle: 'Millrace API',
    raw: ['json'],
    jsonDocumentUrl: 'docs/openapi.json',
    // With a validator URL, the page would send this server's address to swagger.io.
    swaggerOptions: { validatorUrl: null },
  });
}

export function describeApi(app: INestApplication, connectors: ConnectorRegistry): OpenAPIObject {
  const base = new DocumentBuilder()
    .setTitle('Millrace')
    .setVersion(VERSION)
    .addBearerAuth({ type: 'http', bearerFormat: undefined })
    .build();
  const Problem = z.toJSONSchema(problemSchema, { target: 'openapi-3.0' }) as SchemaObject;
  const Connection = z.toJSONSchema(connectionBodySchemaOf(connectors), { target: 'openapi-3.0', io: 'input' });
  const document = SwaggerModule.createDocument(app, base);
  const schemas = { ...document.components?.schemas, Problem, Connection: Connection as SchemaObject };
  return { ...document, components: { ...document.components, schemas } };
}

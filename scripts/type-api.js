import { writeFileSync } from 'node:fs';
import openapiTS, { astToString } from 'openapi-typescript';
import { openApiDocument } from '../dist/services/orchestrator/src/api/open-api-document.js';

// Never committed, so that the console is always checked against the API as it is now.
const types = await openapiTS(await openApiDocument(), { silent: true, defaultNonNullable: false });
writeFileSync(new URL('../apps/console/src/api/openapi.d.ts', import.meta.url), astToString(types));

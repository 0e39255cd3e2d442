import 'reflect-metadata';
import type { AddressInfo } from 'node:net';
import { type DynamicModule, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { codeOf, messageOf, MillraceError } from '#model';
import type { Startup } from '../running-service.js';
import type { Role, Settings } from '../settings.js';
import { Telemetry } from '../telemetry.js';
import { OperationsController } from './operations.controller.js';
import { Readiness } from './readiness.js';

const CLOSE_LIMIT_MS = 3_000;

@Module({ controllers: [OperationsController] })
class PlatformModule {}

/** Creates an application from the role's module and the routes that all roles share. It does not listen yet. */
export async function createApp(
  roleModule: DynamicModule,
  { telemetry, readiness, onStop }: Startup,
  adapter = new FastifyAdapter(),
): Promise<NestFastifyApplication> {
  const root: DynamicModule = {
    module: PlatformModule,
    global: true,
    imports: [roleModule],
    providers: [
      { provide: Telemetry, useValue: telemetry },
      { provide: Readiness, useValue: readiness },
    ],
    exports: [Telemetry, Readiness],
  };
  const options = { logger: false, abortOnError: false, bodyParser: false } as const;
  const app = await NestFactory.create<NestFastifyApplication>(root, adapter, options);
  onStop(async () => {
    // A client that keeps its connection open must not hold the shutdown up.
    const deadline = setTimeout(() => app.getHttpServer().closeAllConnections(), CLOSE_LIMIT_MS);
    await app.close().finally(() => clearTimeout(deadline));
  });
  return app;
}

/** Returns the URL, with the real port if the setting was 0. */
export async function listen(
  app: NestFastifyApplication,
  { MILLRACE_HOST: host, MILLRACE_PORT: port }: Pick<Settings<Role>, 'MILLRACE_HOST' | 'MILLRACE_PORT'>,
): Promise<string> {
  await app.init();
  await app.listen(port, host).catch((error: unknown) => {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    throw new MillraceError(
      'invalid_config',
      `cannot listen on port ${port} of ${host} (MILLRACE_PORT, MILLRACE_HOST): ${cause}`,
    );
  });
  const address = app.getHttpServer().address() as AddressInfo;
  return `http://${host.includes(':') ? `[${host}]` : host}:${address.port}`;
}

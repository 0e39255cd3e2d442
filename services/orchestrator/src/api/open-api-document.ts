import 'reflect-metadata';
import { type InjectionToken, Module, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { OpenAPIObject } from '@nestjs/swagger';
import { connectors } from '#connectors';
import { CONTROLLERS } from '../orchestrator.module.js';
import { SecretKeeper } from '../secrets/keeps-secrets.js';
import { AccessGuard } from './access.guard.js';
import { createHttpAdapter } from './http-adapter.js';
import { describeApi } from './open-api.js';

@Module({})
class RoutesOnly {}

/** Builds the OpenAPI document without starting a server. The console's types are generated from it. */
export async function openApiDocument(): Promise<OpenAPIObject> {
  // Nest's preview mode instantiates no controller, but still requires a provider for each of their dependencies.
  const providers = [...CONTROLLERS, AccessGuard, SecretKeeper]
    .flatMap(needsOf)
    .map((provide) => ({ provide, useValue: {} }));
  const routes = { module: RoutesOnly, controllers: CONTROLLERS, providers };
  const app = await NestFactory.create(routes, createHttpAdapter(), { preview: true, logger: ['error'] });
  return describeApi(app, connectors);
}

function needsOf(type: Type): InjectionToken[] {
  const byType = (Reflect.getMetadata('design:paramtypes', type) ?? []) as InjectionToken[];
  const byToken = (Reflect.getMetadata('self:paramtypes', type) ?? []) as { param: InjectionToken }[];
  return [...byType, ...byToken.map(({ param }) => param)];
}

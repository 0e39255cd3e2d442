import { BullModule } from '@nestjs/bullmq';
import { type DynamicModule, Module } from '@nestjs/common';
import { Redis } from 'ioredis';
import { messageOf, MillraceError } from '#model';
import type { Startup } from '../running-service.js';
import type { Settings } from '../settings.js';
import { JobQueue } from './job-queue.js';
import { QueueConnection, reconnectDelay } from './queue-connection.js';
import { WORKER_ROLES } from './queue-depth.js';

type QueueSettings = Pick<
  Settings<'loader'>,
  'MILLRACE_REDIS_URL' | 'MILLRACE_QUEUE_PREFIX' | 'MILLRACE_LEASE_SECONDS'
>;

const COMMAND_LIMIT_MS = 5_000;

@Module({ providers: [JobQueue], exports: [JobQueue] })
class QueueModule {}

/** Connects to Redis, and returns the module that provides the `JobQueue`. */
export async function connectQueue(settings: QueueSettings, startup: Startup): Promise<DynamicModule> {
  const { MILLRACE_REDIS_URL: url, MILLRACE_QUEUE_PREFIX: prefix, MILLRACE_LEASE_SECONDS: leaseSeconds } = settings;
  const connection = new QueueConnection(url, prefix, leaseSeconds * 1000, startup.telemetry.log);
  // Commands fail at once in an outage, so that a caller can give up or try again later.
  const redis = new Redis(url, {
    lazyConnect: true,
    enableOfflineQueue: false,
    commandTimeout: COMMAND_LIMIT_MS,
    retryStrategy: reconnectDelay,
  });
  startup.onStop(() => redis.disconnect());
  await connect(redis);
  redis.on('error', connection.reportError);
  startup.readiness.dependOn('redis', () => redis.ping());
  return {
    module: QueueModule,
    imports: [BullModule.registerQueue(...WORKER_ROLES.map((name) => ({ name, prefix, connection: redis })))],
    providers: [{ provide: QueueConnection, useValue: connection }],
  };
}

async function connect(redis: Redis): Promise<void> {
  // The rejected promise says only that the connection is closed, so the cause is taken from the error event.
  let cause: unknown;
  redis.on('error', (error) => (cause ??= error));
  try {
    await redis.connect();
    await redis.ping();
  } catch (error) {
    cause ??= error;
  }
  if (cause === undefined) return;
  const message = messageOf(cause);
  const code = /^(WRONGPASS|NOAUTH)/.test(message) ? 'login_refused' : 'connection_failed';
  throw new MillraceError(code, message).at('Redis (MILLRACE_REDIS_URL)');
}

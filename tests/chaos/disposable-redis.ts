import { randomBytes } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { startServer } from '#testing';
import { TcpProxy } from '../support/tcp-proxy.js';

/** A Redis server that no other test uses, behind an address that outlasts it. */
export class DisposableRedis {
  proxy!: TcpProxy;
  private readonly password = randomBytes(16).toString('hex');
  private readonly stopSteps: (() => void | Promise<void>)[] = [];

  static async forTest(): Promise<DisposableRedis> {
    const redis = new DisposableRedis();
    onTestFinished(() => redis.kill());
    redis.proxy = await TcpProxy.to(await redis.start(), { keepsTraffic: false });
    return redis;
  }

  async restartEmpty(): Promise<void> {
    // Or it would lead to whoever takes the old port.
    this.proxy.goDown();
    await this.kill();
    this.proxy.serverUrl = await this.start();
    this.proxy.restore();
  }

  private start(): Promise<string> {
    return startServer('redis', this.password, (step) => this.stopSteps.unshift(step));
  }

  private async kill(): Promise<void> {
    for (const step of this.stopSteps.splice(0)) await step();
  }
}

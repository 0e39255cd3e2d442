import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { checkoutPath } from '../harness/checkout-path.js';
import { onExit } from '../harness/on-exit.js';
import { waitFor } from '../harness/wait-for.js';
import { runToSuccess, succeeds } from '../harness/watched-process.js';
import { servers, type ServerName } from './definitions.js';
import type { Defer } from './server-definition.js';

export async function canUseDocker(): Promise<boolean> {
  return (await succeeds('docker', ['compose', 'version'])) && succeeds('docker', ['info']);
}

export async function startFromDocker(name: ServerName, password: string, defer: Defer): Promise<string> {
  const server = servers[name];
  const project = `millrace-test-${randomUUID()}`;
  const compose = ['compose', '--file', checkoutPath('docker/compose.test.yaml'), '--project-name', project];
  const options = { env: { ...process.env, MILLRACE_TEST_PASSWORD: password } };

  const withdraw = onExit(removeContainer);
  function removeContainer(): void {
    withdraw();
    spawnSync('docker', [...compose, 'down', '--volumes', '--timeout', '0'], options);
  }
  defer(removeContainer);

  console.log(`Starting ${server.title} with Docker Compose`);
  await runToSuccess('docker', [...compose, 'up', '--detach', name], options);
  const address = await runToSuccess('docker', [...compose, 'port', name, String(server.containerPort)], options);
  const url = server.url({ port: Number(address.split(':').at(-1)), password });
  await waitFor(`${server.title} to start`, () => server.ping(url).then(() => true));
  return url;
}

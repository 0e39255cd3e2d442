import { existsSync } from 'node:fs';
import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { readSettings } from '#platform';
import { tempFolder } from '#testing';
import { checkoutPath } from '../support/harness/checkout-path.js';
import { canInstall, installCached } from '../support/servers/conda-package.js';
import { runToSuccess } from '../support/harness/watched-process.js';

describe.runIf(await canInstall('docker-compose'))('the Compose file, as Compose reads it', () => {
  let docker: string;
  let services;

  beforeAll(async () => {
    const folder = await tempFolder();
    const filter = (path: string) => !path.endsWith('.env');
    for (const name of ['docker', 'deploy'])
      await cp(checkoutPath(name), join(folder, name), { recursive: true, filter });
    docker = join(folder, 'docker');
    await runToSuccess(join(docker, 'make-env.sh'), []);
    const compose = join(await installCached('docker-compose'), 'bin/docker-compose');
    const options = { cwd: docker, env: { HOME: folder } };
    ({ services } = JSON.parse(await runToSuccess(compose, ['config', '--format=json'], options)));
  });

  test.each(['orchestrator', 'extractor', 'loader'])('the %s has settings that it accepts', (role) => {
    expect(services[role].command).toEqual([role]);
    expect(readSettings(role, services[role].environment).MILLRACE_FILE_ROOTS).toEqual(['/data']);
    const { volumes, environment } = services[role];
    expect(volumes.find(({ source }) => source === 'tokens').target).toBe(environment.MILLRACE_TOKEN_FOLDER);
  });

  test('ports are published only on 127.0.0.1', () => {
    const addresses = Object.values(services).flatMap(({ ports = [] }) => ports.map(({ host_ip }) => host_ip));
    expect(new Set(addresses)).toEqual(new Set(['127.0.0.1']));
  });

  test('every mounted file is there', () => {
    const mounts = Object.values(services).flatMap(({ volumes = [] }) => volumes.filter(({ type }) => type === 'bind'));
    expect(mounts).not.toEqual([]);
    expect(mounts.filter(({ source }) => !existsSync(source))).toEqual([]);
  });

  test('making the secrets again keeps the key', async () => {
    await runToSuccess(join(docker, 'make-env.sh'), []);
    expect(await readFile(join(docker, '.env'), 'utf8')).toContain(services.loader.environment.MILLRACE_SECRET_KEY);
  });
});

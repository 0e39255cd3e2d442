import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { freePort } from '../harness/free-port.js';
import { tempFolder } from '../harness/test-run.js';
import { waitFor } from '../harness/wait-for.js';
import { watchProcess, type WatchedProcess } from '../harness/watched-process.js';
import { canInstall, installCached } from './conda-package.js';
import type { Defer } from './server-definition.js';

const PACKAGES = 'kubernetes-helm=4 kubernetes-server=1.34 etcd=3.4';

/** An API server, which validates, admits and stores objects. With no controller or node, nothing acts on them. */
export interface Kubernetes {
  /** Throws with the server's message. A PATCH is a JSON merge patch. */
  call(method: string, path: string, body?: unknown): Promise<unknown>;
  helm(...args: string[]): WatchedProcess;
}

export async function canStartKubernetes(): Promise<boolean> {
  return process.platform === 'linux' && canInstall(PACKAGES);
}

export async function startKubernetes(defer: Defer): Promise<Kubernetes> {
  const folder = await tempFolder();
  const env = { HOME: folder, PATH: join(await installCached(PACKAGES), 'bin'), KUBECONFIG: join(folder, 'config') };
  const serve = (program: string, flags: Record<string, string | number>): WatchedProcess => {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const child = watchProcess(program, args, { cwd: folder, env });
    defer(() => child.abort());
    return child;
  };

  const token = randomBytes(16).toString('hex');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(join(folder, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
  await writeFile(join(folder, 'accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));

  const etcdUrl = `http://127.0.0.1:${await freePort()}`;
  const peerUrl = `http://127.0.0.1:${await freePort()}`;
  const etcd = serve('etcd', {
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
    'unsafe-no-fsync': 'true',
  });
  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const apiServer = serve('kube-apiserver', {
    'etcd-servers': etcdUrl,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    // It would refuse to publish a loopback address.
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'cert-dir': '.',
    'token-auth-file': 'tokens.csv',
    'authorization-mode': 'RBAC',
    'service-cluster-ip-range': '10.96.0.0/24',
    'service-account-issuer': server,
    'service-account-key-file': 'accounts.key',
    'service-account-signing-key-file': 'accounts.key',
  });

  const certificate = join(folder, 'apiserver.crt');
  await writeFile(
    env.KUBECONFIG,
    JSON.stringify({
      clusters: [{ name: 'test', cluster: { server, 'certificate-authority': certificate } }],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    }),
    { mode: 0o600 },
  );

  async function call(method: string, path: string, body?: unknown): Promise<unknown> {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${token}`, 'content-type': type };
    const options = { method, headers, ca: await readFile(certificate), agent: false };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(`${server}${path}`, options, resolve).on('error', reject).end(JSON.stringify(body));
    });
    const reply = await text(response);
    if (Number(response.statusCode) >= 300) throw new Error(`${method} ${path}: ${reply}`);
    return response.headers['content-type'] === 'application/json' ? JSON.parse(reply) : reply;
  }

  const stopped = (): WatchedProcess | undefined => [etcd, apiServer].find((child) => child.hasExited());
  await waitFor('Kubernetes to start', () => stopped() ?? call('GET', '/readyz'), 120_000);
  if (stopped()) throw new Error(`Kubernetes stopped while starting:\n${stopped()?.printed.both}`);
  return { call, helm: (...args) => watchProcess('helm', args, { env }) };
}

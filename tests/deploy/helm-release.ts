import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { millrace, tempFolder, waitFor } from '#testing';
import { checkoutPath } from '../support/harness/checkout-path.js';
import type { Kubernetes } from '../support/servers/kubernetes.js';
import { startRole } from '../support/service-process.js';

export const CHART = checkoutPath('deploy/helm/millrace');

/** The operators' kinds. The tests define them without a schema. */
export const CUSTOM_KINDS = {
  ScaledObject: 'keda.sh/v1alpha1',
  ServiceMonitor: 'monitoring.coreos.com/v1',
  PrometheusRule: 'monitoring.coreos.com/v1',
};

const GROUPS = {
  deployments: 'apps/v1',
  statefulsets: 'apps/v1',
  jobs: 'batch/v1',
  poddisruptionbudgets: 'policy/v1',
  horizontalpodautoscalers: 'autoscaling/v2',
  ingresses: 'networking.k8s.io/v1',
  networkpolicies: 'networking.k8s.io/v1',
  ...Object.fromEntries(Object.entries(CUSTOM_KINDS).map(([kind, group]) => [`${kind.toLowerCase()}s`, group])),
};

export async function valuesFile(values: object): Promise<string> {
  const file = join(await tempFolder(), 'values.json');
  await writeFile(file, JSON.stringify(values));
  return file;
}

/** A release named millrace in a namespace of its own. It does a node's work, with processes for containers. */
export class HelmRelease {
  /** The folder that stands for each claim. */
  readonly claims: Record<string, string> = {};

  private constructor(
    private readonly kubernetes: Kubernetes,
    private readonly namespace: string,
  ) {}

  static async inNamespace(kubernetes: Kubernetes, name: string): Promise<HelmRelease> {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await kubernetes.call('POST', '/api/v1/namespaces', { metadata: { name, labels } });
    const release = new HelmRelease(kubernetes, name);
    await release.call('POST', 'serviceaccounts', { metadata: { name: 'default' } });
    return release;
  }

  /** The path begins with the plural of a kind. */
  call(method: string, path: string, body?: object) {
    const group = GROUPS[path.split(/[/?]/)[0]];
    const base = group ? `/apis/${group}` : '/api/v1';
    return this.kubernetes.call(method, `${base}/namespaces/${this.namespace}/${path}`, body);
  }

  get(path: string) {
    return this.call('GET', path);
  }

  async names(kind: string): Promise<string[]> {
    return (await this.get(kind)).items.map(({ metadata }) => metadata.name);
  }

  /** Fails unless the restricted Pod Security Standard admits the workload's pod. */
  async admit({ spec: { template, volumeClaimTemplates = [] } }): Promise<void> {
    const claims = volumeClaimTemplates.map(({ metadata: { name } }) => ({
      name,
      persistentVolumeClaim: { claimName: name },
    }));
    const spec = { ...template.spec, volumes: [...(template.spec.volumes ?? []), ...claims] };
    await this.call('POST', 'pods?dryRun=All', { metadata: { ...template.metadata, name: 'pod' }, spec });
  }

  /** Installs or upgrades. `migration` is what the hook's Job printed, if there was one. */
  async apply(values: object): Promise<{ code: number | null; output: string; migration?: string }> {
    const earlier = (await this.get('jobs')).items.map(({ metadata }) => metadata.uid);
    const helm = this.helm('upgrade', '--install', 'millrace', CHART, '--values', await valuesFile(values));
    const newJob = async () => (await this.get('jobs')).items.find(({ metadata }) => !earlier.includes(metadata.uid));
    const job = await waitFor('Helm', () => helm.hasExited() || newJob());
    const migration = job === true ? undefined : await this.runJob(job);
    return { code: (await helm.exited).code, output: helm.printed.both, migration };
  }

  helm(...args: string[]) {
    return this.kubernetes.helm(...args, '--namespace', this.namespace);
  }

  /** Starts a Deployment's container, and asks its probes. */
  async start(name: string) {
    const pod = (await this.get(`deployments/${name}`)).spec.template.spec;
    const [container] = pod.containers;
    const { args, env } = await this.processOf(pod);
    expect(args).toHaveLength(1);
    const started = await startRole(args[0], env);
    for (const { httpGet } of [container.startupProbe, container.readinessProbe, container.livenessProbe]) {
      expect(container.ports).toContainEqual(expect.objectContaining({ name: httpGet.port }));
      expect((await fetch(`${started.url}${httpGet.path}`)).status).toBe(200);
    }
    return started;
  }

  async environmentOf({ env }): Promise<Record<string, string>> {
    const variables = {};
    for (const { name, value = '', valueFrom } of env) {
      if (!valueFrom) variables[name] = value.replaceAll('$$', '$');
      else {
        const { name: secret, key, optional } = valueFrom.secretKeyRef;
        const encoded = (await this.get(`secrets/${secret}`)).data[key];
        if (encoded !== undefined) variables[name] = atob(encoded);
        else if (!optional) throw new Error(`The Secret ${secret} has no ${key}`);
      }
    }
    return variables;
  }

  /** As rendered, but on a free port of 127.0.0.1, and with a folder for each mount. */
  private async processOf({ containers: [container], volumes }) {
    const env = await this.environmentOf(container);
    expect(env.MILLRACE_HOST).toBe('0.0.0.0');
    for (const { containerPort } of container.ports ?? []) expect(env.MILLRACE_PORT).toBe(String(containerPort));
    for (const { name, mountPath } of container.volumeMounts ?? []) {
      const claim = volumes.find((volume) => volume.name === name).persistentVolumeClaim?.claimName;
      // The folder is made first, since roles that start together must find each other's claim.
      const fresh = await tempFolder();
      const folder = claim ? (this.claims[claim] ??= fresh) : fresh;
      if (env.TMPDIR === mountPath) env.TMPDIR = folder;
      env.MILLRACE_FILE_ROOTS = env.MILLRACE_FILE_ROOTS.split(':')
        .map((root) => (root === mountPath ? folder : root))
        .join(':');
    }
    const [program, ...args] = container.command;
    expect(program).toBe('millrace');
    return { args, env: { ...env, MILLRACE_HOST: '127.0.0.1', MILLRACE_PORT: '0' } };
  }

  private async runJob(job): Promise<string> {
    await this.admit(job);
    const { args, env } = await this.processOf(job.spec.template.spec);
    const { code, stdout, stderr } = await millrace(args, { env });
    const now = new Date().toISOString();
    const conditions = (...types: string[]) => types.map((type) => ({ type, status: 'True' }));
    const outcome =
      code === 0
        ? { succeeded: 1, completionTime: now, conditions: conditions('SuccessCriteriaMet', 'Complete') }
        : { failed: 1, conditions: conditions('FailureTarget', 'Failed') };
    await this.call('PATCH', `jobs/${job.metadata.name}/status`, { status: { startTime: now, ...outcome } });
    return stdout + stderr;
  }
}

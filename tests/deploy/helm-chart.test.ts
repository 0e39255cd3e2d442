import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { tempFolder, waitFor } from '#testing';
import { checkoutPath } from '../support/harness/checkout-path.js';
import { canStartKubernetes, startKubernetes } from '../support/servers/kubernetes.js';
import { Cluster } from '../support/cluster.js';
import { duckDbRows } from '../support/databases.js';
import { CHART, CUSTOM_KINDS, HelmRelease, valuesFile } from './helm-release.js';
import { ServiceApi } from '../support/service-api.js';

const ROLES = ['orchestrator', 'extractor', 'loader'];
const peer = (name: string) => ({ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } });
const chartFile = (name: string) => readFile(join(CHART, name), 'utf8');
const selects = ({ matchLabels, matchExpressions = [] }, labels) =>
  Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
  matchExpressions.every(({ key, values }) => values.includes(labels[key]));

describe.runIf(await canStartKubernetes())('the Helm chart', () => {
  const cleanUp = [];
  let kubernetes;

  beforeAll(async () => {
    kubernetes = await startKubernetes((step) => cleanUp.unshift(step));
    for (const [kind, apiVersion] of Object.entries(CUSTOM_KINDS)) {
      const [group, name] = apiVersion.split('/');
      const plural = `${kind.toLowerCase()}s`;
      const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
      const versions = [{ name, served: true, storage: true, schema }];
      await kubernetes.call('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
        metadata: { name: `${plural}.${group}` },
        spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
      });
      await waitFor(kind, () => kubernetes.call('GET', `/apis/${apiVersion}/${plural}`));
    }
  }, 600_000);

  afterAll(async () => {
    for (const step of cleanUp) await step();
  });

  // Each test goes on from the one before, as a release does.
  describe('with servers and Secrets of its own', () => {
    let servers: Cluster;
    let release: HelmRelease;
    let values;
    const withDuckDb = () => ({
      ...values,
      loader: { volume: { enabled: true, shared: true } },
      image: { tag: 'next' },
    });

    beforeAll(async () => {
      servers = await Cluster.create();
      release = await HelmRelease.inNamespace(kubernetes, 'data');
      const { MILLRACE_DATABASE_URL, MILLRACE_STAGING_URL, MILLRACE_QUEUE_PREFIX, AWS_ENDPOINT_URL, ...others } =
        servers.env;
      const secret = (name, stringData) => release.call('POST', 'secrets', { metadata: { name }, stringData });
      await secret('keys', { ...others, MILLRACE_API_TOKEN: servers.token });
      await secret('postgres', { uri: MILLRACE_DATABASE_URL, wrongKey: randomBytes(32).toString('base64') });
      values = {
        existingSecret: 'keys',
        secretRefs: { MILLRACE_DATABASE_URL: { name: 'postgres', key: 'uri' } },
        staging: { url: MILLRACE_STAGING_URL, endpoint: AWS_ENDPOINT_URL },
        env: { MILLRACE_QUEUE_PREFIX, MILLRACE_RATE_LIMIT: 1_000_000 },
        sourceFiles: { existingClaim: 'incoming' },
        rotatedTokens: { existingClaim: 'tokens' },
        extractor: { concurrency: 3, drainSeconds: 600, autoscaling: { type: 'keda', minReplicas: 0 } },
        loader: { autoscaling: { type: 'hpa' } },
        keda: { prometheusUrl: 'http://prometheus.monitoring:9090', authenticationRef: 'prometheus' },
        ingress: { enabled: true, host: 'millrace.example', tlsSecret: 'tls' },
        networkPolicy: {
          enabled: true,
          apiFrom: [peer('ingress')],
          metricsFrom: [peer('monitoring')],
          egress: [{ to: [peer('databases')] }],
        },
        monitoring: {
          serviceMonitor: { enabled: true },
          prometheusRule: { enabled: true },
          dashboard: { enabled: true },
        },
      };
    });

    afterAll(() => servers.destroy());

    test('an install migrates, and its pods are restricted and read-only', async () => {
      const { code, output, migration } = await release.apply(values);

      expect(code, output).toBe(0);
      expect(migration).toContain('up to date');
      expect(await servers.metadata.rows('SELECT count(*) FROM _millrace_service_runs')).toEqual([['0']]);
      for (const role of ROLES) {
        const deployment = await release.get(`deployments/millrace-${role}`);
        await release.admit(deployment);
        const { containers, terminationGracePeriodSeconds } = deployment.spec.template.spec;
        const env = await release.environmentOf(containers[0]);
        const writable = containers[0].volumeMounts.filter(({ readOnly }) => !readOnly);
        expect(containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
        expect(writable.map(({ mountPath }) => mountPath)).toEqual([env.TMPDIR, env.MILLRACE_TOKEN_FOLDER]);
        expect(terminationGracePeriodSeconds).toBeGreaterThan(Number(env.MILLRACE_DRAIN_SECONDS ?? 0));
        expect('MILLRACE_API_TOKEN' in env).toBe(role === 'orchestrator');
      }
    });

    test("each role's Service, budget and policy select its pods and no others", async () => {
      const { items } = await release.get('deployments');
      const selected = (selector) =>
        items
          .filter(({ spec }) => selects(selector, spec.template.metadata.labels))
          .map(({ metadata }) => metadata.name);
      const monitor = await release.get('servicemonitors/millrace-metrics');

      for (const name of ROLES.map((role) => `millrace-${role}`)) {
        const service = await release.get(`services/${name}`);
        const policy = (await release.get(`networkpolicies/${name}`)).spec;
        expect(selected({ matchLabels: service.spec.selector })).toEqual([name]);
        expect(selected((await release.get(`poddisruptionbudgets/${name}`)).spec.selector)).toEqual([name]);
        expect(selected(policy.podSelector)).toEqual([name]);
        expect(selects(monitor.spec.selector, service.metadata.labels)).toBe(true);
        expect(policy.ingress.flatMap(({ from }) => from)).toEqual(
          name === 'millrace-orchestrator' ? [peer('monitoring'), peer('ingress')] : [peer('monitoring')],
        );
        expect(policy.egress.slice(1)).toEqual(values.networkPolicy.egress);
      }
    });

    test('the Ingress routes every page of the console, and not the metrics', async () => {
      const routes = await readFile(new URL('../../apps/console/src/routes.tsx', import.meta.url), 'utf8');
      const pages = [...routes.matchAll(/(?:path: |editor\(\s*)'(\w+)/g)].map(([, first]) => `Prefix /${first}`);
      const { paths } = (await release.get('ingresses/millrace-orchestrator')).spec.rules[0].http;

      expect(new Set(paths.map(({ path, pathType }) => `${pathType} ${path}`))).toEqual(
        new Set(['Exact /', 'Prefix /api', 'Prefix /docs', 'Prefix /assets', ...pages]),
      );
    });

    test('the dashboard and the alert rules arrive as they are written', async () => {
      const { data } = await release.get('configmaps/millrace-dashboard');
      const { spec } = await release.get('prometheusrules/millrace-alerts');

      expect(JSON.parse(data['millrace.json'])).toEqual(JSON.parse(await chartFile('files/dashboard.json')));
      expect(spec).toEqual(parse(await chartFile('files/alerts.yaml')));
    });

    test('workers scale to one pod for as many jobs as it can do, and an upgrade leaves their number', async () => {
      const scaled = (await release.get('scaledobjects/millrace-extractor')).spec;
      const [{ external }] = (await release.get('horizontalpodautoscalers/millrace-loader')).spec.metrics;
      expect(scaled).toMatchObject({ scaleTargetRef: { name: 'millrace-extractor' }, minReplicaCount: 0 });
      expect(scaled.triggers[0]).toMatchObject({
        authenticationRef: { name: 'prometheus' },
        metadata: {
          query:
            'sum(max by (state) (millrace_queue_jobs{namespace="data",service="millrace-orchestrator",queue="extractor"}))',
          threshold: '3',
        },
      });
      expect(external.metric.selector.matchLabels).toEqual({ service: 'millrace-orchestrator', queue: 'loader' });
      expect(external.target.averageValue).toBe('4');
      await release.call('PATCH', 'deployments/millrace-extractor/scale', { spec: { replicas: 7 } });

      const { code, output } = await release.apply(withDuckDb());

      expect(code, output).toBe(0);
      const { spec } = await release.get('deployments/millrace-extractor');
      expect(spec.replicas).toBe(7);
      expect(spec.template.spec.containers[0].image).toBe('millrace:next');
    });

    test('with the volume that this upgrade added, there is never a second loader', async () => {
      const loader = await release.get('deployments/millrace-loader');

      await release.admit(loader);
      expect(loader.spec).toMatchObject({ replicas: 1, strategy: { type: 'Recreate' } });
      expect(await release.names('horizontalpodautoscalers')).toEqual([]);
    });

    test('the other roles share it read-only, on its node, and no budget holds them there', async () => {
      const pods = (await release.get('deployments')).items.map(({ spec }) => spec.template);

      for (const { spec } of pods) {
        const [{ labelSelector }] = spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution;
        expect(pods.filter(({ metadata }) => selects(labelSelector, metadata.labels))).toHaveLength(3);
        const [{ name, volumeMounts }] = spec.containers;
        expect(!volumeMounts.find((mount) => mount.name === 'targets').readOnly).toBe(name === 'loader');
        expect(volumeMounts.find((mount) => mount.name === 'sources').readOnly).toBe(true);
      }
      expect(await release.names('poddisruptionbudgets')).toEqual([]);
    });

    test('the rendered roles load a file into DuckDB, only on the volume, and stop cleanly', async () => {
      const roles = await Promise.all(ROLES.map((role) => release.start(`millrace-${role}`)));
      const api = new ServiceApi(roles[0].url, servers.token);
      const { incoming, 'millrace-targets': targets } = release.claims;
      await writeFile(join(incoming, 'orders.csv'), 'id,item\n1,wheel\n2,sluice\n');
      await api.ok('PUT', '/connections/inbox', { type: 'file', path: incoming });
      const loadInto = async (folder: string) => {
        await api.ok('PUT', '/connections/warehouse', { type: 'duckdb', path: join(folder, 'warehouse.duckdb') });
        await api.ok('PUT', '/mappings/orders', {
          source: { connection: 'inbox', table: 'orders' },
          target: { connection: 'warehouse' },
        });
        return api.run('orders');
      };

      expect(await loadInto(await tempFolder())).toMatchObject({
        status: 'failed',
        error: { code: 'permission_denied' },
      });
      expect(await loadInto(targets)).toMatchObject({ status: 'succeeded', error: null });
      await api.ok('PUT', '/mappings/copy', {
        source: { connection: 'warehouse', table: 'orders' },
        target: { connection: 'warehouse', table: 'copy' },
      });
      expect(await api.run('copy')).toMatchObject({ status: 'succeeded', error: null });

      const metrics = await (await fetch(`${roles[0].url}/metrics`)).text();
      expect(metrics).toMatch(/^millrace_queue_jobs\{.*queue="extractor".*state="waiting"/m);
      await Promise.all(roles.map((role) => role.stop()));
      for (const role of roles) expect((await role.exited).code).toBe(0);
      const rows = await duckDbRows(join(targets, 'warehouse.duckdb'), 'SELECT item FROM copy ORDER BY id');
      expect(rows).toEqual([['wheel'], ['sluice']]);
    });

    test('an upgrade with the wrong key fails at the migration, and changes no Deployment', async () => {
      const before = (await release.get('deployments')).items;
      const secretRefs = { ...values.secretRefs, MILLRACE_SECRET_KEY: { name: 'postgres', key: 'wrongKey' } };

      const { code, migration } = await release.apply({ ...withDuckDb(), secretRefs });

      expect(code).toBe(1);
      expect(migration).toMatch(/MILLRACE_SECRET_KEY.*is not the key/);
      expect((await release.get('deployments')).items).toEqual(before);
    });

    test("uninstalling keeps the loader's volume", async () => {
      expect((await release.helm('uninstall', 'millrace').exited).code).toBe(0);

      expect(await release.names('deployments')).toEqual([]);
      expect((await release.get('persistentvolumeclaims/millrace-targets')).metadata.deletionTimestamp).toBeUndefined();
    });
  });

  test('a trial points its roles at its own servers, and keeps its secrets through an upgrade', async () => {
    const release = await HelmRelease.inNamespace(kubernetes, 'trial');
    const environmentOf = async (path: string) => {
      const workload = await release.get(path);
      await release.admit(workload);
      return release.environmentOf(workload.spec.template.spec.containers[0]);
    };
    const plugins = ['/app/plugins/a.mjs', '@acme/b'];
    const installed = await release.apply({ trial: { enabled: true }, plugins });
    expect(installed.code, installed.output).toBe(0);
    const env = await environmentOf('deployments/millrace-orchestrator');
    expect((await release.get('networkpolicies/millrace-s3')).spec.ingress).toMatchObject([
      { ports: [{ port: 9000 }] },
    ]);

    const upgraded = await release.apply({
      trial: { enabled: true },
      plugins,
      networkPolicy: { enabled: true },
      extractor: { autoscaling: { type: 'hpa-cpu' } },
    });

    expect(upgraded.code, upgraded.output).toBe(0);
    expect(await environmentOf('deployments/millrace-orchestrator')).toEqual(env);
    expect((await environmentOf('deployments/millrace-loader')).MILLRACE_PLUGINS).toBe('/app/plugins/a.mjs,@acme/b');
    expect(Buffer.from(env.MILLRACE_SECRET_KEY, 'base64')).toHaveLength(32);
    const [postgres, redis, s3] = [env.MILLRACE_DATABASE_URL, env.MILLRACE_REDIS_URL, env.AWS_ENDPOINT_URL_S3].map(
      (url) => new URL(url),
    );
    for (const [{ hostname, port }, login] of [
      [postgres, { POSTGRES_USER: postgres.username, POSTGRES_PASSWORD: postgres.password }],
      [redis, { REDIS_PASSWORD: redis.password }],
      [s3, { AWS_ACCESS_KEY_ID: env.AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY: env.AWS_SECRET_ACCESS_KEY }],
    ]) {
      expect((await release.get(`services/${hostname}`)).spec.ports).toMatchObject([{ port: Number(port) }]);
      expect(await environmentOf(`statefulsets/${hostname}`)).toMatchObject(login);
    }
    // With no peer named, nobody is let in.
    expect((await release.get('networkpolicies/millrace-orchestrator')).spec.ingress).toBeUndefined();
  });

  test.each([
    ['needs loader.replicas: 1', { loader: { replicas: 2, volume: { enabled: true } } }],
    ['loader.autoscaling.type: none', { loader: { autoscaling: { type: 'hpa' }, volume: { enabled: true } } }],
    ['leave out affinity', { loader: { affinity: { nodeAffinity: {} }, volume: { enabled: true, shared: true } } }],
    ['env may not set MILLRACE_FILE_ROOTS', { loader: { env: { MILLRACE_FILE_ROOTS: '/tmp' } } }],
    ['secretRefs may not set MILLRACE_FILE_ROOTS', { secretRefs: { MILLRACE_FILE_ROOTS: { name: 'a', key: 'b' } } }],
    ['env may not set MILLRACE_PLUGINS', { loader: { env: { MILLRACE_PLUGINS: 'only-here' } } }],
    ['env may not set MILLRACE_SECRET_KEY', { env: { MILLRACE_SECRET_KEY: 'in the open' } }],
    ['MILLRACE_DATABASE_URL needs a Secret', { existingSecret: '' }],
    ['set staging.url', { staging: {} }],
    ['brings its own servers', { trial: { enabled: true } }],
    ['needs keda.prometheusUrl', { extractor: { autoscaling: { type: 'keda' } } }],
    ['may be 0 only with type keda', { extractor: { autoscaling: { type: 'hpa', minReplicas: 0 } } }],
    ['must name Prometheus', { networkPolicy: { enabled: true }, monitoring: { serviceMonitor: { enabled: true } } }],
    ["'replica' not allowed", { extractor: { replica: 3 } }],
  ])('values are refused with "%s"', async (message, wrong) => {
    const file = await valuesFile({ existingSecret: 'keys', staging: { url: 's3://bucket' }, ...wrong });

    const helm = kubernetes.helm('template', CHART, '--values', file);

    expect((await helm.exited).code).toBe(1);
    expect(helm.printed.stderr).toContain(message);
  });

  test("the default image has the package's version", async () => {
    const { version } = JSON.parse(await readFile(checkoutPath('package.json'), 'utf8'));
    expect(parse(await chartFile('Chart.yaml')).appVersion).toBe(version);
  });
});

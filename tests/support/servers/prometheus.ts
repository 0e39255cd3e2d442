import { stringify } from 'yaml';
import { canInstall } from './conda-package.js';
import type { Defer } from './server-definition.js';
import { startFromConda } from './start-from-conda.js';

const condaPackage = 'prometheus';
const INTERVAL = '500ms';

export async function canStartPrometheus(): Promise<boolean> {
  return process.platform === 'linux' && canInstall(condaPackage);
}

/** Gives the URL of a Prometheus that scrapes the processes at those URLs. */
export function startPrometheus(urls: string[], ruleFile: string, defer: Defer): Promise<string> {
  const config = stringify({
    global: { scrape_interval: INTERVAL, evaluation_interval: INTERVAL },
    rule_files: [ruleFile],
    scrape_configs: [{ job_name: 'millrace', static_configs: [{ targets: urls.map((url) => new URL(url).host) }] }],
  });
  return startFromConda(
    {
      title: 'Prometheus',
      condaPackage,
      launch: ({ port }) => ({
        files: { 'prometheus.yml': config },
        serve: ['prometheus', [`--web.listen-address=127.0.0.1:${port}`]],
      }),
      url: ({ port }) => `http://127.0.0.1:${port}`,
      async ping(url) {
        if (!(await fetch(`${url}/-/ready`)).ok) throw new Error('Prometheus is not ready');
      },
    },
    '',
    defer,
  );
}

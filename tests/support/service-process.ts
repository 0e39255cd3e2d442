import { startMillrace, waitFor } from '#testing';

export type Role = 'orchestrator' | 'extractor' | 'loader' | 'serve';

export type ServiceProcess = ReturnType<typeof startMillrace> & {
  url: string;
  /** The log's entries with this message. */
  logged(message: string): Record<string, unknown>[];
  /** The value of a series, such as `millrace_runs_total{status="failed"}`; 0 if it is not there. */
  metric(series: string): Promise<number>;
  kill(): Promise<void>;
};

/** Starts a role on a free port, and waits until it listens. */
export async function startRole(role: Role, env: NodeJS.ProcessEnv, bin?: string): Promise<ServiceProcess> {
  const child = startMillrace([role], { env: { MILLRACE_PORT: '0', ...env }, bin });
  let exited = false;
  void child.exited.then(() => (exited = true));
  const logged = (message: string): Record<string, unknown>[] =>
    [...child.output().matchAll(/^\{.*\}\n/gm)].map(([line]) => JSON.parse(line)).filter(({ msg }) => msg === message);

  await waitFor(`the ${role} to listen`, () => exited || logged('listening').length);
  if (exited) throw new Error(`The ${role} did not start:\n${child.output()}`);
  const url = String(logged('listening')[0]?.url);
  return {
    ...child,
    url,
    logged,
    async metric(series) {
      const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n');
      return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length) ?? 0);
    },
    async kill() {
      child.signal('SIGKILL');
      await child.exited;
    },
  };
}

import { type ConnectorRegistry, MillraceError, type SessionSharer } from '#model';
import { Connections } from '../connections.js';
import type { RunStore } from '../run-spec.js';
import { SharedConnections, type SharedSession } from '../shared-connections.js';
import { type BundleJob, type Job, roleOf, type Step, type StepResults } from './job.js';

/**
 * Does the jobs at the same time, in one session and one transaction. It returns null if any of them fails. Each is then
 * done alone, which also explains the error.
 */
export async function executeBundle(
  bundle: BundleJob,
  { connectors, runs }: { connectors: ConnectorRegistry; runs: RunStore },
  signal: AbortSignal,
  execute: (job: Job, connections: Connections) => Promise<StepResults[Step]>,
): Promise<StepResults['bundle']> {
  const { connection, jobs } = bundle;
  const configs = (await runs.spec(bundle.runId)).connections;
  const executeAll = async (session: Partial<SessionSharer>, shared: SharedSession): Promise<StepResults['bundle']> => {
    const connections = new SharedConnections(connectors, configs, shared);
    const results = session.share?.(async () => {
      const executing = jobs.map((job) => execute(job, connections));
      // None may still be using the session when it is closed.
      await Promise.allSettled(executing);
      if (connections.refusal) throw connections.refusal;
      return Promise.all(executing);
    });
    return results ?? null;
  };
  const connections = new Connections(connectors, configs, signal);
  try {
    if (roleOf(bundle) === 'loader') {
      const access = jobs[0]?.step === 'inspect' ? 'read' : 'write';
      return await connections.withTarget(connection, (target) => executeAll(target, { connection, target }), access);
    }
    return await connections.withSource(connection, async (source) => {
      const [first] = jobs;
      if (first?.step === 'extract') {
        const plan = await runs.plan(first.runId);
        const read = plan?.id === first.planId ? plan.reads[first.read] : undefined;
        if (!read) throw new MillraceError('plan_outdated', 'the run has been planned again');
        // The reads of one plan id and one connection have the same snapshot.
        await source.readTogether?.([read]);
      }
      return executeAll(source, { connection, source });
    });
  } catch {
    signal.throwIfAborted();
    return null;
  }
}

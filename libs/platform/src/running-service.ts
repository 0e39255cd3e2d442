import { MillraceError } from '#model';
import { Readiness } from './http/readiness.js';
import type { Role } from './settings.js';
import { Telemetry } from './telemetry.js';

export interface RunningService {
  url: string;
  /** Resolves with the cause if the process can no longer work and only a restart helps. It should then exit. */
  broken?: Promise<MillraceError>;
  /** Shuts down cleanly, and leaves no handle open. */
  stop(): Promise<void>;
}

/** What the parts of a process share while it starts. */
export interface Startup {
  telemetry: Telemetry;
  readiness: Readiness;
  /** Registers how to undo a step. Steps are undone in reverse order, on `stop` or when a later one fails. */
  onStop: (undo: () => unknown) => void;
}

export async function startService<Started extends { url: string }>(
  role: Role,
  start: (startup: Startup) => Promise<Started>,
): Promise<Started & RunningService> {
  const telemetry = new Telemetry(role);
  const { log } = telemetry;
  const readiness = new Readiness(log);
  const steps: (() => unknown)[] = [];

  async function undoAll(): Promise<void> {
    readiness.drain();
    for (const undo of steps.toReversed()) {
      try {
        await undo();
      } catch (error) {
        log.warn({ error }, 'a step of the shutdown failed');
      }
    }
  }

  async function shutDown(): Promise<void> {
    log.info('stopping');
    await undoAll();
    log.info('stopped');
  }

  try {
    await telemetry.startTracing();
    steps.push(() => telemetry.tracer.stop());
    const started = await start({ telemetry, readiness, onStop: (undo) => steps.push(undo) });
    log.info({ url: started.url }, 'listening');
    let stopping: Promise<void> | undefined;
    return { ...started, stop: () => (stopping ??= shutDown()) };
  } catch (error) {
    await undoAll();
    throw MillraceError.from(error);
  }
}

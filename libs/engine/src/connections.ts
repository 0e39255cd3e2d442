import { createHash } from 'node:crypto';
import { join } from 'node:path';
import {
  type Connection,
  type ConnectorRegistry,
  destinationsOf,
  type Mapping,
  MillraceError,
  scratchConnection,
  scrubSecrets,
  secretsOf,
  settingsOf,
  type Source,
  type Target,
  type TargetAccess,
  type TargetInspection,
  targetTableOf,
} from '#model';
import { makeScratchFolder } from '#staging';
import { checkPair } from './check-pair.js';
import { ConnectionFacts, OWN_DUCKDB } from './connection-facts.js';
import { ServerWatch } from './server-watch.js';
import { takeSession } from './session-limits.js';

/** Uses a session that stays open. */
export type KeptSource = <T>(use: (source: Source) => Promise<T>) => Promise<T>;

/** Opens sessions on named connections. Every error gets the connection's name, and has its secrets removed. */
export class Connections extends ConnectionFacts {
  private readonly watches = new Set<ServerWatch>();

  constructor(
    registry: ConnectorRegistry,
    configs: Record<string, Connection>,
    private readonly signal?: AbortSignal,
  ) {
    super(registry, configs);
  }

  test(name: string): Promise<void> {
    return this.explained(name, 'connection', () => this.connector(name).test(this.config(name)));
  }

  /** Notes that the sessions in use are making progress, so that their servers need no probe for a while. */
  noteProgress(): void {
    for (const watch of this.watches) watch.restart();
  }

  withSource<T>(name: string, use: (source: Source) => Promise<T>): Promise<T> {
    return this.watched(name, 'reading from connection', async (signal) => {
      const { value: source, release } = await this.open(name, false, (config) =>
        this.role(name, 'source').open(config, signal),
      );
      return use(source).finally(release);
    });
  }

  /** Uses a source session that, if `use` succeeds, stays open until `release` is called. */
  holdSource<T>(name: string, use: (source: Source) => Promise<T>): Promise<Releasable<T>> {
    return this.watched(name, 'reading from connection', async (signal) => {
      const { value: source, release } = await this.open(name, true, (config) =>
        this.role(name, 'source').open(config, signal),
      );
      try {
        return { value: await use(source), release };
      } catch (error) {
        await release();
        throw error;
      }
    });
  }

  /** Streams from a source session, which is closed when the stream ends. */
  async *streamSource<T>(name: string, use: (source: Source) => AsyncIterable<T>): AsyncGenerator<T> {
    const { value: source, release } = await this.explained(name, 'reading from connection', () =>
      this.open(name, false, (config) => this.role(name, 'source').open(config, this.signal)),
    );
    try {
      yield* use(source);
    } catch (error) {
      throw this.explain(name, 'reading from connection', error);
    } finally {
      await release();
    }
  }

  async keepSource(name: string): Promise<Releasable<KeptSource>> {
    const { value: source, release } = await this.holdSource(name, (session) => Promise.resolve(session));
    return { value: (use) => this.explained(name, 'reading from connection', () => use(source)), release };
  }

  /** Calls `use` with these connections. If `name` is `OWN_DUCKDB`, a temporary DuckDB is among them for that time. */
  async reaching<T>(
    name: string,
    memoryLimit: string | undefined,
    use: (connections: Connections) => Promise<T>,
  ): Promise<T> {
    if (name !== OWN_DUCKDB) return use(this);
    const scratch = await makeScratchFolder();
    const own = scratchConnection(this.registry, join(scratch.path, 'transform.duckdb'), memoryLimit);
    return use(new Connections(this.registry, { ...this.configs, [name]: own }, this.signal)).finally(() =>
      scratch.remove(),
    );
  }

  withTarget<T>(name: string, use: (target: Target) => Promise<T>, access: TargetAccess = 'write'): Promise<T> {
    return this.watched(name, 'loading into connection', async (signal) => {
      const { value: target, release } = await this.open(name, false, (config) =>
        this.role(name, 'target').open(config, access, signal),
      );
      return use(target).finally(release);
    });
  }

  /** Inspects the mapping's first target. `sharesRun` says that other mappings commit under the same run id. */
  async inspectTarget(mapping: Mapping, runId?: string, sharesRun = false): Promise<TargetInspection> {
    // This check waits until now because the mappings of a wildcard are complete only once it is expanded.
    const [problem] = checkPair(mapping, this.configs, this.registry);
    if (problem) throw new MillraceError('invalid_config', `${problem.path.join('.')}: ${problem.message}`);
    const { maxNameBytes, systemColumns } = this.capabilities(mapping.target.connection);
    return this.withTarget(
      mapping.target.connection,
      async (target) => ({
        ...(await target.inspect(
          targetTableOf(this.withNameCase(mapping)),
          runId,
          mapping.target.file,
          sharesRun || (runId && mapping.target.originColumn && !mapping.oneOff) ? mapping.name : undefined,
        )),
        nameLimits: { maxNameBytes, systemColumns },
        ...(this.readsSlot(mapping) && { id: await targetIdOf(target) }),
      }),
      'read',
    );
  }

  /** Inspects the mapping's table in a session that is already open, outside any run. */
  inspectIn(target: Target, mapping: Mapping): Promise<TargetInspection> {
    return target.inspect(targetTableOf(this.withNameCase(mapping)), undefined, mapping.target.file);
  }

  async inspectTargets(mapping: Mapping): Promise<TargetInspection[]> {
    const inspections: TargetInspection[] = [];
    for (const destination of destinationsOf(mapping)) inspections.push(await this.inspectTarget(destination));
    return inspections;
  }

  async expectRun(name: string): Promise<(() => Promise<void>) | undefined> {
    return this.connector(name).target?.expectRun?.(this.config(name));
  }

  private async open<Session extends Source | Target>(
    name: string,
    longLived: boolean,
    open: (config: Connection) => Promise<Session>,
  ): Promise<Releasable<Session>> {
    const free = await takeSession(name, this.config(name), longLived, this.signal);
    try {
      const session = await open(this.config(name));
      return { value: session, release: () => session.close().finally(free) };
    } catch (error) {
      free();
      const { code, message } = MillraceError.from(error);
      throw code === 'connection_failed' ? new MillraceError(code, message, true) : error;
    }
  }

  /** Runs an action and explains its errors. Its signal also aborts if the database server stops answering. */
  private watched<T>(name: string, doing: string, action: (signal?: AbortSignal) => Promise<T>): Promise<T> {
    return this.explained(name, doing, async () => {
      const config = this.config(name);
      // Files and web services have a time limit for each request, and an embedded database has no server.
      if (this.connector(name).embedded || !this.runsSql(name)) return action(this.signal);
      const watch = new ServerWatch(JSON.stringify(config), () => this.connector(name).test(config));
      this.watches.add(watch);
      watch.restart();
      try {
        return await action(this.signal ? AbortSignal.any([this.signal, watch.signal]) : watch.signal);
      } catch (error) {
        watch.signal.throwIfAborted();
        throw error;
      } finally {
        watch.stop();
        this.watches.delete(watch);
      }
    });
  }

  /** Runs an action, and gives its errors the connection's name and no secret. */
  async explained<T>(name: string, doing: string, action: () => Promise<T>): Promise<T> {
    try {
      return await action();
    } catch (error) {
      throw this.explain(name, doing, error);
    }
  }

  private explain(name: string, doing: string, error: unknown): MillraceError {
    // Aborting a session shows up as a broken connection, which is not the cause.
    this.signal?.throwIfAborted();
    const { code, message, unreachable, mapping } = MillraceError.from(error);
    const config = this.config(name);
    const secrets = secretsOf(settingsOf(this.registry, config), config);
    return new MillraceError(code, scrubSecrets(message, secrets), unreachable, mapping).at(`${doing} "${name}"`);
  }
}

export interface Releasable<T> {
  value: T;
  release: () => Promise<void>;
}

export async function targetIdOf(target: Target): Promise<string> {
  return createHash('sha256')
    .update(await target.identify())
    .digest('hex')
    .slice(0, 16);
}

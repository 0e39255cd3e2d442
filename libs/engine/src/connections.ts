import {
  type Connection,
  type Connector,
  type ConnectorRegistry,
  MillraceError,
  scrubSecrets,
  type Source,
  type Target,
  type TargetAccess,
  type TargetCapabilities,
  type TargetInspection,
  targetTableOf,
  type Mapping,
} from '#model';
import { checkPair } from './check-pair.js';
import { maxConnectionsOf, takeSession } from './session-limits.js';

/** Opens sessions on named connections. Every fault leaves here with the connection's name and without its secrets. */
export class Connections {
  constructor(
    private readonly registry: ConnectorRegistry,
    private readonly configs: Record<string, Connection>,
    private readonly signal?: AbortSignal,
  ) {}

  test(name: string): Promise<void> {
    return this.explained(name, 'connection', () => this.connector(name).test(this.config(name)));
  }

  withSource<T>(name: string, use: (source: Source) => Promise<T>): Promise<T> {
    return this.explained(name, 'reading from connection', async () => {
      const { value: source, release } = await this.open(name, false, (config) =>
        this.role(name, 'source').open(config, this.signal),
      );
      return use(source).finally(release);
    });
  }

  /** As `withSource`, but on success the session stays open until `release` is called, if the connection has room. */
  holdSource<T>(name: string, use: (source: Source, mayHold: boolean) => Promise<T>): Promise<Held<T>> {
    return this.explained(name, 'reading from connection', async () => {
      const mayHold = maxConnectionsOf(this.config(name)) > 1;
      const { value: source, release } = await this.open(name, mayHold, (config) =>
        this.role(name, 'source').open(config, this.signal),
      );
      try {
        const value = await use(source, mayHold);
        if (!mayHold) await release();
        return { value, release };
      } catch (error) {
        await release();
        throw error;
      }
    });
  }

  withTarget<T>(name: string, use: (target: Target) => Promise<T>, access: TargetAccess = 'write'): Promise<T> {
    return this.explained(name, 'loading into connection', async () => {
      const { value: target, release } = await this.open(name, false, (config) =>
        this.role(name, 'target').open(config, access, this.signal),
      );
      return use(target).finally(release);
    });
  }

  async inspectTarget(mapping: Mapping, runId?: string): Promise<TargetInspection> {
    // The mappings of a wildcard are whole only now.
    const [problem] = checkPair(mapping, this.configs, this.registry);
    if (problem) throw new MillraceError('invalid_config', `${problem.path.join('.')}: ${problem.message}`);
    return this.withTarget(
      mapping.target.connection,
      (target) => target.inspect(targetTableOf(this.withNameCase(mapping)), runId, mapping.target.file),
      'read',
    );
  }

  /** With its target's default, if it has no `target.nameCase`. */
  withNameCase(mapping: Mapping): Mapping {
    const nameCase = mapping.target.nameCase ?? this.capabilities(mapping.target.connection).nameCase;
    return { ...mapping, target: { ...mapping.target, nameCase } };
  }

  async expectRun(name: string): Promise<(() => Promise<void>) | undefined> {
    return this.connector(name).target?.expectRun?.(this.config(name));
  }

  isFolder(name: string): boolean {
    return this.config(name).type === 'file';
  }

  hasSlots(name: string): boolean {
    return this.connector(name).source?.hasSlots === true;
  }

  isLimited(name: string): boolean {
    return maxConnectionsOf(this.config(name)) !== Infinity;
  }

  capabilities(name: string): TargetCapabilities {
    return this.role(name, 'target').capabilities;
  }

  private async open<Session extends Source | Target>(
    name: string,
    held: boolean,
    open: (config: Connection) => Promise<Session>,
  ): Promise<Held<Session>> {
    const free = await takeSession(name, this.config(name), held, this.signal);
    try {
      const session = await open(this.config(name));
      return { value: session, release: () => session.close().finally(free) };
    } catch (error) {
      free();
      throw error;
    }
  }

  private config(name: string): Connection {
    const config = this.configs[name];
    if (!config) throw new MillraceError('invalid_config', `there is no connection "${name}"`);
    return config;
  }

  private connector(name: string): Connector {
    return this.registry[this.config(name).type];
  }

  private role<Role extends 'source' | 'target'>(name: string, role: Role): NonNullable<Connector[Role]> {
    const found = this.connector(name)[role];
    if (!found) throw new MillraceError('invalid_config', `connection "${name}" cannot be a ${role}`);
    return found;
  }

  private async explained<T>(name: string, doing: string, action: () => Promise<T>): Promise<T> {
    const config = this.config(name);
    try {
      return await action();
    } catch (error) {
      // Aborting a session shows up as a broken connection, which is not the cause.
      this.signal?.throwIfAborted();
      const { code, message } = MillraceError.from(error);
      throw new MillraceError(code, scrubSecrets(message, config)).at(`${doing} "${name}"`);
    }
  }
}

export interface Held<T> {
  value: T;
  release: () => Promise<void>;
}

import { type Connection, type ConnectorRegistry, MillraceError, type Source, type Target } from '#model';
import { Connections, type Releasable } from './connections.js';

export interface SharedSession {
  connection: string;
  source?: Source;
  target?: Target;
}

/** Gives the jobs of a bundle the one session that they share, and no other. */
export class SharedConnections extends Connections {
  /** Set once a job has asked for another session. It may have caught the refusal, so its result cannot be trusted. */
  refusal?: MillraceError;

  constructor(
    registry: ConnectorRegistry,
    configs: Record<string, Connection>,
    private readonly shared: SharedSession,
  ) {
    super(registry, configs);
  }

  override withSource<T>(name: string, use: (source: Source) => Promise<T>): Promise<T> {
    return this.explained(name, 'reading from connection', () => use(this.take(name, this.shared.source)));
  }

  override async holdSource<T>(name: string, use: (source: Source) => Promise<T>): Promise<Releasable<T>> {
    return { value: await this.withSource(name, use), release: () => Promise.resolve() };
  }

  override withTarget<T>(name: string, use: (target: Target) => Promise<T>): Promise<T> {
    return this.explained(name, 'loading into connection', () => use(this.take(name, this.shared.target)));
  }

  private take<Session>(name: string, session: Session | undefined): Session {
    if (session && name === this.shared.connection) return session;
    throw (this.refusal ??= new MillraceError('internal', 'a job of a bundle needs a session of its own'));
  }
}

import type { Source, Target } from '#model';
import type { Connections } from '../connections.js';

type Use<Session> = <T>(use: (session: Session) => Promise<T>) => Promise<T>;

/**
 * A session for one batch after another. It stays open, unless others need it in between: a place under
 * `maxConnections`, or the lock on a database that is a file.
 */
export class SessionLease<Session> {
  private kept?: { session: Promise<Session>; release: () => Promise<void> };

  private constructor(
    private readonly withSession: Use<Session>,
    private readonly explain: <T>(action: () => Promise<T>) => Promise<T>,
    private readonly staysOpen: boolean,
  ) {}

  static ofSource(connections: Connections, name: string): SessionLease<Source> {
    return new SessionLease(
      (use) => connections.withSource(name, use),
      (action) => connections.explained(name, 'reading from connection', action),
      connections.mayStayOpen(name),
    );
  }

  static ofTarget(connections: Connections, name: string): SessionLease<Target> {
    return new SessionLease(
      (use) => connections.withTarget(name, use),
      (action) => connections.explained(name, 'loading into connection', action),
      connections.mayStayOpen(name),
    );
  }

  async use<T>(use: (session: Session) => Promise<T>): Promise<T> {
    if (!this.staysOpen) return this.withSession(use);
    const session = await (this.kept ??= this.keep()).session;
    return this.explain(() => use(session));
  }

  /** Closes the session. The next use opens another. */
  async release(): Promise<void> {
    const { kept } = this;
    this.kept = undefined;
    await kept?.release();
  }

  private keep(): { session: Promise<Session>; release: () => Promise<void> } {
    let end = (): void => undefined;
    const ended = new Promise<void>((resolve) => (end = resolve));
    let closed: Promise<void>;
    const session = new Promise<Session>((resolve, reject) => {
      closed = this.withSession((opened) => (resolve(opened), ended)).catch(reject);
    });
    return { session, release: () => (end(), closed) };
  }
}

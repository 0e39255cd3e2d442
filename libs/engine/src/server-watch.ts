import { MillraceError } from '#model';

/** A session that has shown no progress for this long has its server probed, and again at this interval. */
const QUIET_MS = 15_000;
/** A login that fails sooner than this was refused, which counts as an answer. Drivers time out after 10 to 30 s. */
const SILENT_LOGIN_MS = 5000;
/** A probe that lasts longer got past the login, and waits for something else, such as a place in a pool. */
const LONGEST_PROBE_MS = 35_000;
const SILENT_PROBES = 3;

/** The running probes by server, so that many waiting sessions cost a server only one login. */
const probes = new Map<string, Promise<boolean>>();

/**
 * Tells a frozen server from a slow query. Neither sends anything, and the kernel of a frozen process still answers
 * TCP keep-alives, but only the server that is working lets another session log in.
 */
export class ServerWatch {
  private readonly frozen = new AbortController();
  private timer?: NodeJS.Timeout;
  private silences = 0;

  constructor(
    private readonly server: string,
    private readonly logIn: () => Promise<void>,
  ) {}

  /** Aborts once the server has stopped answering. */
  get signal(): AbortSignal {
    return this.frozen.signal;
  }

  /** Starts the quiet period anew. Call it whenever the session makes progress. */
  restart(): void {
    this.silences = 0;
    this.probeIn(QUIET_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private probeIn(delayMs: number): void {
    this.stop();
    const timer = setTimeout(() => {
      void this.isSilent().then((silent) => {
        if (this.timer !== timer) return;
        if (!silent) this.restart();
        else if (++this.silences < SILENT_PROBES) this.probeIn(0);
        else this.frozen.abort(stoppedAnswering());
      });
    }, delayMs).unref();
    this.timer = timer;
  }

  private isSilent(): Promise<boolean> {
    const probe = probes.get(this.server) ?? timesOut(this.logIn).finally(() => probes.delete(this.server));
    probes.set(this.server, probe);
    return probe;
  }
}

function timesOut(logIn: () => Promise<void>): Promise<boolean> {
  const start = Date.now();
  return new Promise((resolve) => {
    setTimeout(resolve, LONGEST_PROBE_MS, false).unref();
    logIn().then(
      () => resolve(false),
      (error: unknown) =>
        resolve(MillraceError.from(error).code === 'connection_failed' && Date.now() - start >= SILENT_LOGIN_MS),
    );
  });
}

function stoppedAnswering(): MillraceError {
  const evidence = `the session made no progress, and ${SILENT_PROBES} new logins in a row got no reply`;
  return new MillraceError('connection_failed', `the server has stopped answering: ${evidence}`, true);
}

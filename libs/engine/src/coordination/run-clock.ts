/** Counts the time in which a run has work under way, and says when that reaches a limit. */
export class RunClock {
  private working = 0;
  private since = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    private leftMs: number,
    private readonly expire: () => void,
  ) {}

  async during<T>(action: () => Promise<T>): Promise<T> {
    if (this.leftMs === Infinity) return action();
    if (this.working++ === 0) {
      this.since = Date.now();
      if (this.leftMs > 0) this.timer = setTimeout(this.expire, this.leftMs);
      else this.expire();
    }
    try {
      return await action();
    } finally {
      if (--this.working === 0) {
        clearTimeout(this.timer);
        this.leftMs -= Date.now() - this.since;
      }
    }
  }
}

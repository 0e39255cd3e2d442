/** Repeats an action with a pause between calls, and never runs two calls at once. */
export class Ticker {
  private timer?: NodeJS.Timeout;
  private currentCall?: Promise<void>;
  private repeatsAtOnce = false;
  private started = false;

  constructor(
    private readonly pauseMs: number,
    private readonly action: () => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Starts the first call immediately. */
  start(): void {
    this.started = true;
    this.wake();
  }

  startAfterPause(): void {
    this.started = true;
    this.timer = setTimeout(() => this.wake(), this.pauseMs);
  }

  /** Cuts the pause short. A call that is under way may have missed the change, so another one runs right after it. */
  wake(): void {
    if (!this.started) return;
    this.repeatsAtOnce = this.currentCall !== undefined;
    if (this.repeatsAtOnce) return;
    clearTimeout(this.timer);
    this.currentCall = this.action()
      .catch(this.onError)
      .finally(() => {
        this.currentCall = undefined;
        if (this.started) this.timer = setTimeout(() => this.wake(), this.repeatsAtOnce ? 0 : this.pauseMs);
      });
  }

  /** Resolves once a call that began after this moment has ended, or the ticker has stopped. */
  async runNow(): Promise<void> {
    await this.currentCall;
    if (!this.currentCall) this.wake();
    await this.currentCall;
  }

  /** Stops repeating, and resolves once the current call has ended. */
  async stop(): Promise<void> {
    this.started = false;
    clearTimeout(this.timer);
    await this.currentCall;
  }
}

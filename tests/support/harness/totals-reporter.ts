import type { Reporter, TestModule, TestRunEndReason } from 'vitest/node';

/** Ends the output with one line that a script can read. */
export class TotalsReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[], unhandledErrors: readonly unknown[], reason: TestRunEndReason): void {
    // No test ran, and "0 failed" would read as a success.
    if (modules.length === 0) return;

    const count = (state: 'passed' | 'failed' | 'skipped'): number =>
      modules.flatMap(({ children }) => [...children.allTests(state)]).length;
    // A file that does not load, or a hook that throws, fails no test of its own.
    const brokenSuites = modules
      .flatMap((module) => [module, ...module.children.allSuites()])
      .filter((suite) => suite.errors().length > 0);
    const failed = count('failed') + brokenSuites.length + unhandledErrors.length;

    const totals = [`${count('passed')} passed`, `${failed} failed`];
    if (count('skipped') > 0) totals.push(`${count('skipped')} skipped`);
    if (reason === 'interrupted') totals.push('interrupted');
    console.log(totals.join(', '));
  }
}

// The package's entry `millrace/conformance`: checks that a connector keeps Millrace's promise.
import { type Connector, messageOf, MillraceError } from '#model';
import type { ConformanceCheck, Fixture } from './fixture.js';
import { SECRET_CHECKS } from './secret-checks.js';
import { CURSOR_CHECKS, SOURCE_CHECKS } from './source-checks.js';
import { STATE_CHECKS, TARGET_CHECKS } from './target-checks.js';
import { hasTimeCursor, Workbench } from './workbench.js';

export type * from './fixture.js';

/** The checks that apply to this connector, for a test runner to make a test of each. */
export function conformanceChecks(connector: Connector<never>, fixture: Fixture): ConformanceCheck[] {
  const { source, target } = connector;
  // An incomplete fixture is refused, since a role that went unchecked would seem to conform.
  const lacking = [
    source && !fixture.store && '"store", since the connector is a source',
    target && !fixture.target && '"target", since the connector is a target',
    target && !source && !fixture.loaded && '"loaded", since the connector cannot read',
  ].filter(Boolean);
  if (lacking.length > 0) throw new MillraceError('invalid_config', `the fixture needs ${lacking.join(', and ')}`);
  const checks = {
    ...SECRET_CHECKS,
    ...(source && SOURCE_CHECKS),
    ...(source && fixture.cursor !== undefined && CURSOR_CHECKS),
    ...(target && TARGET_CHECKS),
    ...(target && hasTimeCursor(fixture) && STATE_CHECKS),
  };
  return Object.entries(checks).map(([name, check]) => ({
    name,
    run: () => Workbench.use(connector, fixture, check),
  }));
}

/** Runs every check, with no test runner. Gives their names, or rejects with an error that lists each failure. */
export async function checkConformance(connector: Connector<never>, fixture: Fixture): Promise<string[]> {
  const checks = conformanceChecks(connector, fixture);
  const failures: string[] = [];
  for (const { name, run } of checks) {
    await run().catch((error: unknown) => failures.push(`- ${name}: ${messageOf(error)}`));
  }
  if (failures.length === 0) return checks.map(({ name }) => name);
  throw new Error(
    `connector "${connector.type}" fails ${failures.length} of ${checks.length} checks:\n${failures.join('\n')}`,
  );
}

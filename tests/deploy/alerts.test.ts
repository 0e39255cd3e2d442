import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { checkoutPath } from '../support/harness/checkout-path.js';
import { findPromtool } from '../support/servers/promtool.js';
import { runToSuccess } from '../support/harness/watched-process.js';

const RULES = checkoutPath('deploy/helm/millrace/files/alerts.yaml');
const CASES = checkoutPath('tests/deploy/alerts.promtool.yaml');

test('promtool accepts the alert rules, and they fire when they should', async ({ skip }) => {
  const promtool = (await findPromtool()) ?? skip('there is neither promtool nor apt');
  expect(await runToSuccess(promtool, ['check', 'rules', RULES])).toContain('SUCCESS');
  expect(await runToSuccess(promtool, ['test', 'rules', CASES])).toContain('SUCCESS');
});

test('every alert has a case in which it fires, and one in which it does not', () => {
  const alerts = parse(readFileSync(RULES, 'utf8')).groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));
  const cases = parse(readFileSync(CASES, 'utf8')).tests.flatMap(({ alert_rule_test }) => alert_rule_test);
  for (const fires of [true, false]) {
    const covered = cases.filter(({ exp_alerts }) => Boolean(exp_alerts) === fires).map(({ alertname }) => alertname);
    expect(new Set(covered)).toEqual(new Set(alerts));
  }
});

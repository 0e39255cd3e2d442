import { expect, test } from 'vitest';
import { NO_ROWS } from '#model';
import { FollowHistory } from './follow-history.js';

const MINUTE = 60_000;
const PATIENCE = 15_000;
const refresh = { name: 'shop', load: 'full_refresh' };
const changes = { name: 'shop', load: 'cdc' };
const error = { code: 'connection_failed', message: 'the target is away', retryable: true };

const ran = (fields = {}) => ({
  mapping: 'shop',
  status: 'succeeded',
  rows: { ...NO_ROWS, inserted: 5 },
  warnings: [],
  error: null,
  ...fields,
});
const FOLLOWING = { state: 'following', errors: [], watermark: null };
const RETRYING = { state: 'retrying', errors: [{ mapping: 'shop.orders', ...error }], watermark: null };
const statusesOf = ({ picked }: FollowHistory) => picked.map(({ run }) => run.status);

test('a day of repeats leaves the first load, each new warning, and both ends of a failure', () => {
  const history = new FollowHistory(refresh, PATIENCE, false);
  for (let minute = 0; minute < 24 * 60; minute++) {
    const fails = minute >= 100 && minute < 200;
    const warnings = minute >= 500 ? [`${minute} values were cut`] : [];
    history.addRun(ran(fails ? { status: 'failed', error } : { warnings }), refresh, minute * MINUTE);
    history.addStatus(fails ? RETRYING : FOLLOWING, minute * MINUTE);
    expect(history.isFailing).toBe(fails);
  }
  expect(statusesOf(history)).toEqual(['succeeded', 'failed', 'succeeded', 'succeeded']);
  expect(history.picked[3].run.warnings).toEqual(['500 values were cut']);
});

test('a table that is read from a log and keeps needing runs is recorded once an hour', () => {
  const history = new FollowHistory(changes, PATIENCE, false);
  for (let minute = 0; minute < 180; minute++) history.addRun(ran(), changes, minute * MINUTE);
  expect(history.picked).toHaveLength(3);
});

test('a fault outside a run is recorded once, if it lasts, and so is its end', () => {
  const history = new FollowHistory(changes, PATIENCE, false);
  for (let second = 0; second < 1000; second++) {
    const isAway = (second >= 10 && second < 20) || (second >= 100 && second < 900);
    history.addStatus(isAway ? RETRYING : FOLLOWING, second * 1000);
  }
  expect(statusesOf(history)).toEqual(['failed', 'succeeded']);
  expect(history.picked[0].run.error.message).toBe('shop.orders: the target is away');
});

test('a follower that takes over a failing mapping records only the recovery', () => {
  const history = new FollowHistory(changes, PATIENCE, true);
  for (const [index, status] of [RETRYING, RETRYING, FOLLOWING].entries()) history.addStatus(status, index * MINUTE);
  expect(statusesOf(history)).toEqual(['succeeded']);
});

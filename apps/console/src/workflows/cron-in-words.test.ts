import { expect, test } from 'vitest';
import { cronInWords } from './cron-in-words';

test.each([
  ['*/15 * * * *', /^Every 15 minutes/],
  ['*/90 * * * *', /^Every hour/],
  ['*/45 * * * *', /^At 0 and 45 minutes past the hour/],
  ['0 */10 * * *', /^At 00:00, 10:00 and 20:00/],
  ['0 0 */15 * *', /day 1, 16, and 31 of the month/],
  ['*/90 * * * * *', /^Every minute/],
  ['@daily', /^At 00:00/],
])('%s is described as it fires', (cron, words) => {
  expect(cronInWords(cron)).toMatch(words);
});

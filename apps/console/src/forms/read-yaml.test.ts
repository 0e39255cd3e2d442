import { expect, test } from 'vitest';
import { readYaml } from './read-yaml';

const text = { type: 'string' };
const schema = {
  properties: {
    table: text,
    key: { anyOf: [{ type: 'array', items: text }, { type: 'object' }] },
    limit: { type: 'integer' },
    lookback: { anyOf: [{ type: 'number' }, text] },
    params: { type: 'object' },
  },
};

test('what only looks like a number keeps its spelling', () => {
  expect(readYaml('{ table: 0123, key: [1.10, true, 9007199254740993], limit: 5, lookback: 2 }', schema)).toEqual({
    table: '0123',
    key: ['1.10', 'true', '9007199254740993'],
    limit: 5,
    lookback: 2,
  });
});

test('keys are merged, and no text is nothing', () => {
  expect(readYaml('{ a: &a { x: 1 }, b: { <<: *a } }', schema)).toEqual({ a: { x: 1 }, b: { x: 1 } });
  expect(readYaml('', schema)).toBeNull();
});

test.each(['params: { id: 9007199254740993 }', 'limit: .inf', 'params: { x: .nan }', 'table: !old orders'])(
  '%s is refused, and not changed',
  (yaml) => expect(() => readYaml(yaml, schema)).toThrow('in quotes'),
);

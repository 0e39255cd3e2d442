import fc from 'fast-check';
import { expect, test } from 'vitest';
import { changesBetween, merged, touches } from './changes';

const leaf = fc.oneof(fc.constantFrom('x', 'y', 1), fc.array(fc.nat(2), { maxLength: 2 }));
const keys = fc.constantFrom('a', 'b', 'c.d');
const plain = { noNullPrototype: true };
const definition = fc.dictionary(keys, fc.oneof(leaf, fc.dictionary(keys, leaf, plain)), plain);

test("a merge has all of my changes, and those of someone else's that mine do not touch", () => {
  fc.assert(
    fc.property(definition, definition, definition, (base, mine, theirs) => {
      const result = merged(base, mine, theirs);
      const own = changesBetween(base, mine);
      const kept = changesBetween(base, theirs).filter((change) => !touches(own, change));
      for (const { keys: path, after } of [...own, ...kept]) {
        expect(path.reduce((value, key) => value?.[key], result)).toEqual(after);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

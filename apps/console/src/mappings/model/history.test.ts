import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type History, recorded, redone, undone } from './history';

const START: History = { past: [], present: { n: 0 }, future: [] };

test('undo and redo walk through the steps, and typing in one field is one step', () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom(undefined, 'one field', 'another'), { maxLength: 30 }), (causes) => {
      let history = causes.reduce((before, cause, index) => recorded(before, { n: index + 1 }, cause), START);
      const endsStep = (cause: unknown, index: number) => cause === undefined || cause !== causes[index + 1];
      const steps = [0, ...causes.flatMap((cause, index) => (endsStep(cause, index) ? index + 1 : []))];
      for (const n of steps.toReversed()) {
        expect(history.present).toEqual({ n });
        history = undone(history);
      }
      for (const n of steps) {
        expect(history.present).toEqual({ n });
        history = redone(history);
      }
    }),
    { seed: 21 },
  );
});

test('a change after an undo is a step of its own, and an equal draft is none', () => {
  const history = undone(recorded(recorded(START, { n: 1 }), { n: 2 }, 'field'));
  expect(recorded(history, { n: 1 }).future).toHaveLength(1);
  expect(recorded(history, { n: 3 }, 'field')).toMatchObject({ past: [{ n: 0 }, { n: 1 }], future: [] });
});

import { test } from 'vitest';
import { survivePromotions } from './promotions.js';

test.each(['postgres13', 'postgres17', 'mysql'] as const)('runs go on through promotions of %s', (kind) =>
  survivePromotions(kind, 'runs'),
);

test.each(['postgres13', 'postgres17', 'mysql', 'mariadb'] as const)(
  'a follower goes on through promotions of %s',
  (kind) => survivePromotions(kind, 'following'),
  400_000,
);

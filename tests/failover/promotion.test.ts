import { test } from 'vitest';
import { THOROUGH } from '#testing';
import { canStartMariadb } from '../support/servers/mariadb.js';
import { survivePromotions } from './promotions.js';

// `npm run failover` has the other servers, and following.

test.runIf(THOROUGH)('runs go on through promotions of PostgreSQL 18', () => survivePromotions('postgres18', 'runs'));

test.skipIf(!(await canStartMariadb()))('runs go on through promotions of MariaDB', () =>
  survivePromotions('mariadb', 'runs'),
);

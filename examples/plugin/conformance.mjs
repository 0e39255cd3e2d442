// Checks the connector against its stand-in: node conformance.mjs
import { checkConformance } from 'millrace/conformance';
import helpdesk from './helpdesk.mjs';
import { startHelpdesk } from './stand-in.mjs';

const token = 'a-token-for-the-test';
const desk = await startHelpdesk(token);
try {
  const passed = await checkConformance(helpdesk, {
    connection: { url: desk.url, token },
    table: 'tickets',
    columns: { id: 'bigint', subject: 'text', refund: 'decimal(20,2)', fields: 'json', updated_at: 'timestamptz' },
    key: 'id',
    cursor: 'updated_at',
    store: (rows) => void (desk.tickets = rows),
  });
  for (const name of passed) console.log(`ok: ${name}`);
} finally {
  desk.stop();
}

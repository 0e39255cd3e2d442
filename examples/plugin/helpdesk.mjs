// A connector for a help desk whose API gives its tickets in pages.
import { defineConnector, MillraceError, parseJson, secret, urlSchema, z } from 'millrace/connector';

export default defineConnector({
  type: 'helpdesk',
  label: 'Help desk',
  about: 'Tickets, from its REST API',
  settings: z.object({
    url: urlSchema(['https://', 'http://']).unwrap().describe("The API's address"),
    token: secret(z.string().min(1)),
  }),
  source: {
    identify: ({ url }) => new URL(url).host,
    tables: (config, signal) => ({
      tickets: {
        columns: { id: 'bigint', subject: 'text', refund: 'decimal(20,2)', fields: 'json', updated_at: 'timestamptz' },
        key: ['id'],
        cursor: 'updated_at',
        async *rows({ since }) {
          // Each page starts after the last id of the one before, so a ticket that is deleted meanwhile moves no other.
          for (let after = '0'; ;) {
            const { tickets } = await get(config, 'tickets', { after, ...(since && { since }) }, signal);
            if (tickets.length === 0) return;
            yield* tickets;
            after = String(tickets.at(-1)?.id);
          }
        },
      },
    }),
  },
});

/**
 * The code of an error tells Millrace whether to try again.
 * @param {{ url: string, token: string }} config
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<{ tickets: import('millrace/connector').Row[] }>}
 */
async function get({ url, token }, path, query, signal) {
  const address = `${url}/${path}?${new URLSearchParams(query)}`;
  const unreachable = () => {
    throw new MillraceError('connection_failed', 'the help desk cannot be reached');
  };
  const response = await fetch(address, { headers: { authorization: `Bearer ${token}` }, signal }).catch(unreachable);
  const text = await response.text().catch(unreachable);
  // JSON.parse would round ids and amounts that have many digits.
  if (response.ok) return parseJson(text);
  if (response.status === 401) throw new MillraceError('login_refused', 'the help desk refuses the token');
  const isPassing = response.status === 429 || response.status >= 500;
  throw new MillraceError(
    isPassing ? 'connection_failed' : 'service_error',
    `the help desk answered ${response.status}`,
  );
}

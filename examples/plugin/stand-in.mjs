// A local server that answers as the help desk does. Run it by itself to try millrace.yaml.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { pathToFileURL } from 'node:url';

const PAGE_SIZE = 100;

/** `desk.tickets` are rows of text, in the order of their ids. */
export async function startHelpdesk(token, port = 0) {
  const desk = { tickets: [], url: '', stop: () => server.close() };
  const server = createServer((request, response) => {
    if (request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    const query = new URL(request.url, desk.url).searchParams;
    const since = new Date(query.get('since') ?? 0);
    const page = desk.tickets
      .filter(({ id, updated_at }) => BigInt(id) > BigInt(query.get('after')) && new Date(updated_at) >= since)
      .slice(0, PAGE_SIZE);
    response.end(`{"tickets":[${page.map(toJson)}]}`);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  desk.url = `http://127.0.0.1:${server.address().port}`;
  return desk;
}

/** By hand, since JSON.stringify cannot write a number with all its digits. */
function toJson({ id, subject, refund, fields, updated_at }) {
  return `{"id":${id},"subject":${JSON.stringify(subject)},"refund":${refund},"fields":${fields},"updated_at":"${updated_at}"}`;
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const desk = await startHelpdesk(process.env.HELPDESK_TOKEN, 8099);
  desk.tickets = [
    {
      id: '9007199254740993',
      subject: 'Broken lid',
      refund: '19.90',
      fields: '{"vip":true}',
      updated_at: '2024-05-01 09:00:00+00',
    },
  ];
  console.log(`export HELPDESK_URL=${desk.url}`);
}

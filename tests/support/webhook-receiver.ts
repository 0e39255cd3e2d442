import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

export interface WebhookReceiver {
  url: string;
  /** The requests so far that were about this run. */
  about(runId: string): { headers: IncomingHttpHeaders; body: string }[];
  close(): void;
}

/** Answers 503 to the first request about each run of the mapping `refused`, and 204 to all others. */
export async function receiveWebhooks(refused: string): Promise<WebhookReceiver> {
  const requests: ReturnType<WebhookReceiver['about']> = [];
  const about = (runId: string) => requests.filter(({ body }) => JSON.parse(body).run.id === runId);
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const { id, mapping } = JSON.parse(body).run;
    requests.push({ headers: request.headers, body });
    response.writeHead(mapping === refused && about(id).length === 1 ? 503 : 204).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, about, close: () => server.close() };
}

import { HttpStatus } from '@nestjs/common';
import { RouteConfig } from '@nestjs/platform-fastify';
import type { FastifyInstance } from 'fastify';
import { Problem } from '../api/problem.js';

export const UPLOAD_LIMIT_BYTES = 1_000_000_000;

/** Stands in for the type that the client names, so that no parser takes a file for JSON or text. */
const UNREAD = 'application/x.millrace-unread';

/** Marks a route whose handler reads the body itself, as a stream. */
export function StreamsBody(): MethodDecorator {
  return RouteConfig({ streamsBody: true });
}

/** Leaves the bodies of such routes unread. One that is too large is refused by its length, before any of it is read. */
export function allowStreamedBodies(fastify: FastifyInstance): void {
  fastify.addContentTypeParser(UNREAD, (_request, _payload, done) => done(null));
  fastify.addHook('onRequest', async (request, reply) => {
    if (!('streamsBody' in request.routeOptions.config)) return;
    const { headers } = request.raw;
    headers['content-type'] = UNREAD;
    // Node would otherwise read the whole body of a refused request, even of a stranger's. The handler undoes this.
    reply.header('Connection', 'close');
    if (headers['transfer-encoding'] !== undefined) {
      new Problem(HttpStatus.LENGTH_REQUIRED, 'send the file with its Content-Length').send(reply);
    } else if (Number(headers['content-length']) > UPLOAD_LIMIT_BYTES) {
      const detail = `an upload may have ${UPLOAD_LIMIT_BYTES / 1e9} GB; compress the file, or put it in the folder yourself`;
      new Problem(HttpStatus.PAYLOAD_TOO_LARGE, detail).send(reply);
    } else return;
    await reply;
  });
}

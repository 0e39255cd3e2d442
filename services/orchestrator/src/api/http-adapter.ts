import { HttpStatus } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { allowStreamedBodies } from '../uploads/upload-body.js';
import { maySeeRows, withoutRowValues } from './hide-values.js';
import { Problem } from './problem.js';

const BODY_LIMIT_BYTES = 1024 * 1024;

// The limit leaves room for the longest name when it is percent-encoded. The name's schema sets the real limit.
const PARAMETER_LIMIT = 4096;

/**
 * Sets Fastify up so that the requests it refuses by itself also get an RFC 9457 problem as their reply, and so that no
 * reply shows a viewer the values of rows.
 */
export function createHttpAdapter(): FastifyAdapter {
  const adapter = new FastifyAdapter({
    bodyLimit: BODY_LIMIT_BYTES,
    routerOptions: { maxParamLength: PARAMETER_LIMIT },
    return503OnClosing: false,
    frameworkErrors: (error: { statusCode?: number }, _request: unknown, reply: FastifyReply) =>
      new Problem(error.statusCode ?? HttpStatus.BAD_REQUEST, 'the URL is malformed or too long').send(reply),
  });
  const fastify = adapter.getInstance<FastifyInstance>();
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', { parseAs: 'string' }, (request: FastifyRequest, body: string) =>
    Promise.resolve().then(() => parseBody(body, request.headers['content-type'])),
  );
  allowStreamedBodies(fastify);
  fastify.addHook('preSerialization', (request, _reply, payload) =>
    Promise.resolve(maySeeRows(request) ? payload : withoutRowValues(payload)),
  );
  return adapter;
}

function parseBody(body: string, contentType = ''): unknown {
  // Many clients name a type even when they send nothing.
  if (body === '') return undefined;
  if (!/^application\/json\b/i.test(contentType)) {
    throw new Problem(HttpStatus.UNSUPPORTED_MEDIA_TYPE, 'send the body with "Content-Type: application/json"');
  }
  try {
    return JSON.parse(body);
  } catch {
    // The parser's own message quotes the body, which may hold a password.
    throw new Problem(HttpStatus.BAD_REQUEST, 'the body is not valid JSON');
  }
}

import { HttpStatus } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { Tracer } from '#platform';

/** Begins a span that is a child of the caller's and ends with the reply. Returns its `traceparent`. */
export function traceRequest(tracer: Tracer, reply: FastifyReply): string | undefined {
  const { method, headers, routeOptions } = reply.request;
  const route = routeOptions.url ?? '';
  const span = tracer.start(`${method} ${route}`, {
    kind: 'server',
    parent: headers.traceparent?.toString(),
    attributes: { 'http.request.method': method, 'http.route': route },
  });
  const end = (): void => {
    const status: HttpStatus = reply.statusCode;
    const errorCode = status >= HttpStatus.INTERNAL_SERVER_ERROR ? String(status) : undefined;
    span.end({ 'http.response.status_code': status }, errorCode);
  };
  if (reply.raw.destroyed) end();
  else reply.raw.once('close', end);
  return span.traceparent;
}

import { type ArgumentsHost, Catch, type ExceptionFilter, HttpException, HttpStatus } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { MillraceError } from '#model';
import { Telemetry } from '#platform';
import { Problem } from './problem.js';

@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly telemetry: Telemetry) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    this.problemOf(error, reply).send(reply);
  }

  private problemOf(error: unknown, { request }: FastifyReply): Problem {
    if (error instanceof Problem) return error;
    if (request.is404) return Problem.noRoute();
    if (error instanceof HttpException) return new Problem(error.getStatus(), error.message);
    this.telemetry.log.error({ method: request.method, route: request.routeOptions.url, error }, 'request failed');
    if (!(error instanceof MillraceError)) return new Problem(HttpStatus.INTERNAL_SERVER_ERROR, "see the server's log");
    const status = error.remedy === 'stop' ? HttpStatus.INTERNAL_SERVER_ERROR : HttpStatus.SERVICE_UNAVAILABLE;
    return new Problem(status, error.message);
  }
}

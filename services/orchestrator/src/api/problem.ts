import { STATUS_CODES } from 'node:http';
import { HttpStatus } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { type ConfigProblem, type ErrorCode, MillraceError, showPath } from '#model';
import { maySeeRows, messageForViewer } from './hide-values.js';

export const PROBLEM_TYPE = 'application/problem+json';

const MOST_ERRORS_SHOWN = 20;

const STATUS_OF_CAUSE: Partial<Record<ErrorCode, HttpStatus>> = {
  not_found: HttpStatus.NOT_FOUND,
  permission_denied: HttpStatus.FORBIDDEN,
  invalid_config: HttpStatus.BAD_REQUEST,
  source_changed: HttpStatus.BAD_REQUEST,
  empty_source: HttpStatus.BAD_REQUEST,
};

export const errorsSchema = z.array(z.object({ path: z.string(), message: z.string() }));

export const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  errors: errorsSchema.optional().describe('What is wrong with the request, field by field'),
  runId: z.string().optional().describe('The unfinished run that is in the way'),
});

type Extensions = Pick<z.infer<typeof problemSchema>, 'errors' | 'runId'>;

/** A refused request, as RFC 9457 describes it. As a MillraceError it passes through a transaction unchanged. */
export class Problem extends MillraceError {
  constructor(
    readonly status: HttpStatus,
    detail: string,
    private readonly extensions: Extensions = {},
    /** The code of the error of a user's database or folder that this reports. */
    private readonly causeCode?: string,
  ) {
    super('invalid_config', detail);
  }

  static invalid(problems: ConfigProblem[]): Problem {
    const errors = errorsOf(problems);
    const detail = errors.map(({ path, message }) => `${path || 'the body'}: ${message}`).join('; ');
    return new Problem(HttpStatus.BAD_REQUEST, detail, { errors });
  }

  static notFound(what: string, name: string): Problem {
    return new Problem(HttpStatus.NOT_FOUND, `there is no ${what} "${name}"`);
  }

  static noRoute(): Problem {
    return new Problem(HttpStatus.NOT_FOUND, 'there is no such route; /docs lists them');
  }

  static conflict(detail: string, extensions?: Extensions): Problem {
    return new Problem(HttpStatus.CONFLICT, detail, extensions);
  }

  /** Converts an error from a user's own database or folder, which must not be reported as an error of this server. */
  static ofConnection(thrown: unknown): Problem {
    const { code, message } = MillraceError.from(thrown);
    return new Problem(STATUS_OF_CAUSE[code] ?? HttpStatus.BAD_GATEWAY, message, {}, code);
  }

  send(reply: FastifyReply): void {
    const { status, message, extensions, causeCode } = this;
    const detail = causeCode && !maySeeRows(reply.request) ? messageForViewer(causeCode, message) : message;
    if (status === HttpStatus.UNAUTHORIZED) reply.header('WWW-Authenticate', 'Bearer');
    reply.status(status).type(PROBLEM_TYPE);
    reply.send({ type: 'about:blank', title: STATUS_CODES[status], status, detail, ...extensions });
  }
}

export function errorsOf(problems: ConfigProblem[]): z.infer<typeof errorsSchema> {
  return problems.slice(0, MOST_ERRORS_SHOWN).map(({ path, message }) => ({ path: showPath(path), message }));
}

/** Rethrows an error from a user's own database or folder as a problem. Pass it to `catch`. */
export function asProblem(error: unknown): never {
  throw Problem.ofConnection(error);
}

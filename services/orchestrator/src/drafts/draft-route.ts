import { applyDecorators, HttpCode, HttpStatus, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { ChangesNothing } from '../api/access.js';

export const draftSchema = z.record(z.string(), z.unknown());

/** A POST that stores nothing. */
export function DraftRoute(path: string, summary: string, standardSchema: z.ZodType): MethodDecorator {
  return applyDecorators(
    Post(path),
    ChangesNothing(),
    HttpCode(HttpStatus.OK),
    ApiOperation({ summary }),
    ApiOkResponse({ standardSchema }),
  );
}

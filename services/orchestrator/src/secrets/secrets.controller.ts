import { HttpCode, HttpStatus, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { KeyRotation, type Reencryption } from '#metadata';
import { ApiController } from '../api/api-controller.js';

const replySchema = z.object({
  reencrypted: z.int(),
  unreadable: z.int().describe('Records that none of the keys opens'),
});

@ApiController('secrets')
export class SecretsController {
  constructor(private readonly rotation: KeyRotation) {}

  @Post('reencrypt')
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Encrypt with MILLRACE_SECRET_KEY all that one of MILLRACE_OLD_SECRET_KEYS encrypted' })
  @ApiOkResponse({ standardSchema: replySchema })
  reencrypt(): Promise<Reencryption> {
    return this.rotation.reencrypt();
  }
}

import { applyDecorators, Body, HttpCode, HttpStatus, Post } from '@nestjs/common';
import { ApiNoContentResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { resourceNameSchema } from '#model';
import { ApiController } from '../api/api-controller.js';
import { ResourceName } from '../api/resource-name.js';
import { AuditSummary, type Summarize } from '../audit/summaries.js';
import { RenamesService } from './renames.service.js';

const schema = z.strictObject({ to: resourceNameSchema });

type NewName = z.infer<typeof schema>;

function Renames(kind: string, summary: string): MethodDecorator {
  return applyDecorators(
    Post(`${kind}s/:name/rename`),
    HttpCode(HttpStatus.NO_CONTENT),
    ApiOperation({ summary }),
    ApiNoContentResponse(),
  );
}

@ApiController()
export class RenamesController {
  constructor(private readonly renames: RenamesService) {}

  @Renames('connection', 'Rename a connection, also in the mappings that use it')
  async connection(
    @ResourceName() name: string,
    @Body({ schema }) { to }: NewName,
    @AuditSummary() summarize: Summarize,
  ): Promise<void> {
    await this.renames.connection(name, to);
    summarize(`renamed connection "${name}" to "${to}"`);
  }

  @Renames('mapping', 'Rename a mapping, with its state, slot, runs and schedule, and in its workflows')
  async mapping(
    @ResourceName() name: string,
    @Body({ schema }) { to }: NewName,
    @AuditSummary() summarize: Summarize,
  ): Promise<void> {
    await this.renames.mapping(name, to);
    summarize(`renamed mapping "${name}" to "${to}"`);
  }

  @Renames('workflow', 'Rename a workflow, with its runs and schedule')
  async workflow(
    @ResourceName() name: string,
    @Body({ schema }) { to }: NewName,
    @AuditSummary() summarize: Summarize,
  ): Promise<void> {
    await this.renames.workflow(name, to);
    summarize(`renamed workflow "${name}" to "${to}"`);
  }
}

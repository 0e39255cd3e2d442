import { Module } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { ProblemFilter } from './api/problem.filter.js';
import { RateLimit } from './api/rate-limit.js';
import { SchemaPipe } from './api/schema.pipe.js';
import { AuditRecorder } from './audit/audit-recorder.js';
import { AuditController } from './audit/audit.controller.js';
import { BrowsingController } from './connections/browsing.controller.js';
import { ConnectionOpener } from './connections/connection-opener.js';
import { ConnectionsController } from './connections/connections.controller.js';
import { ConnectionsService } from './connections/connections.service.js';
import { CopiesController } from './copies/copies.controller.js';
import { CopiesService } from './copies/copies.service.js';
import { Cutovers } from './copies/cutovers.js';
import { Reconciler } from './coordination/reconciler.js';
import { RecordSweeper } from './coordination/record-sweeper.js';
import { RunCoordinator } from './coordination/run-coordinator.js';
import { RunMetrics } from './coordination/run-metrics.js';
import { SlotLag } from './coordination/slot-lag.js';
import { StagingSweeper } from './coordination/staging-sweeper.js';
import { WorkTableSweeper } from './coordination/work-table-sweeper.js';
import { CanvasController } from './drafts/canvas.controller.js';
import { DraftsController } from './drafts/drafts.controller.js';
import { RulesController } from './drafts/rules.controller.js';
import { FollowMetrics } from './follows/follow-metrics.js';
import { FollowsController } from './follows/follows.controller.js';
import { FollowsService } from './follows/follows.service.js';
import { FollowSampler } from './history/follow-sampler.js';
import { HistoryController } from './history/history.controller.js';
import { ForeignRowsController } from './mappings/foreign-rows.controller.js';
import { MappingsController } from './mappings/mappings.controller.js';
import { MappingsService } from './mappings/mappings.service.js';
import { NextRunController } from './mappings/next-run.controller.js';
import { NextRunsController } from './mappings/next-runs.controller.js';
import { RejectsController } from './mappings/rejects.controller.js';
import { StateController } from './mappings/state.controller.js';
import { StatesController } from './mappings/states.controller.js';
import { StoredProject } from './mappings/stored-project.js';
import { VerifyController } from './mappings/verify.controller.js';
import { NoticeSender } from './notices/notice-sender.js';
import { NoticesController } from './notices/notices.controller.js';
import { MappingSummaries } from './overview/mapping-summaries.js';
import { OverviewController } from './overview/overview.controller.js';
import { RenamesController } from './renames/renames.controller.js';
import { RenamesService } from './renames/renames.service.js';
import { RunTrees } from './runs/run-trees.js';
import { RunsController } from './runs/runs.controller.js';
import { RunsService } from './runs/runs.service.js';
import { RunWaiters } from './runs/run-waiters.js';
import { Scheduler } from './schedules/scheduler.js';
import { SchedulesController } from './schedules/schedules.controller.js';
import { SecretsController } from './secrets/secrets.controller.js';
import { TablesController } from './tables/tables.controller.js';
import { TokensController } from './tokens/tokens.controller.js';
import { UploadsController } from './uploads/uploads.controller.js';
import { VerifyMetrics } from './verify/verify-metrics.js';
import { WebhookSender } from './webhook/webhook-sender.js';
import { WorkflowsController } from './workflows/workflows.controller.js';
import { WorkflowsService } from './workflows/workflows.service.js';

/** The tasks start in this order. */
export const BACKGROUND_TASKS = [
  StagingSweeper,
  WorkTableSweeper,
  RecordSweeper,
  WebhookSender,
  NoticeSender,
  Reconciler,
  Scheduler,
  FollowSampler,
];

export const CONTROLLERS = [
  AuditController,
  TokensController,
  SecretsController,
  BrowsingController,
  ConnectionsController,
  MappingsController,
  RunsController,
  FollowsController,
  VerifyController,
  StateController,
  StatesController,
  NextRunController,
  NextRunsController,
  ForeignRowsController,
  RenamesController,
  WorkflowsController,
  SchedulesController,
  NoticesController,
  RejectsController,
  CopiesController,
  TablesController,
  HistoryController,
  UploadsController,
  OverviewController,
  RulesController,
  DraftsController,
  CanvasController,
];

/** `serveApi` adds the providers that depend on the settings. */
@Module({
  controllers: CONTROLLERS,
  providers: [
    { provide: APP_FILTER, useClass: ProblemFilter },
    { provide: APP_PIPE, useClass: SchemaPipe },
    AuditRecorder,
    RateLimit,
    ConnectionOpener,
    ConnectionsService,
    MappingsService,
    StoredProject,
    RunsService,
    RenamesService,
    CopiesService,
    MappingSummaries,
    Cutovers,
    RunTrees,
    RunWaiters,
    WorkflowsService,
    RunCoordinator,
    RunMetrics,
    SlotLag,
    FollowsService,
    FollowMetrics,
    VerifyMetrics,
    ...BACKGROUND_TASKS,
  ],
})
export class OrchestratorModule {}

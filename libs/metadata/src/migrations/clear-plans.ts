import type { MigrationInterface, QueryRunner } from 'typeorm';

/**
 * Plans change their shape between releases, so those that an earlier release stored are discarded. A run without a
 * plan simply plans again, and the target's ledger still tells whether it had committed.
 */
export class ClearPlans implements MigrationInterface {
  readonly name = 'ClearPlans1700000009000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      UPDATE _millrace_service_runs SET plan = NULL, plan_id = NULL, resumable = false, sweep_at = NULL
      WHERE plan IS NOT NULL OR plan_id IS NOT NULL OR resumable OR sweep_at IS NOT NULL
    `);
  }

  /** The earlier release cannot read the newer plans either. */
  down(runner: QueryRunner): Promise<void> {
    return this.up(runner);
  }
}

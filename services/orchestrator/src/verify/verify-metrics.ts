import { Injectable } from '@nestjs/common';
import { Verifications } from '#metadata';
import { runVerificationSchema } from '#model';
import { sharedByScrape, Telemetry } from '#platform';

/** The gauges of each mapping's latest scheduled comparison. */
@Injectable()
export class VerifyMetrics {
  constructor(telemetry: Telemetry, verifications: Verifications) {
    const latest = sharedByScrape(() => verifications.all());
    telemetry.measureByMapping(
      'millrace_verify_differing_rows',
      'The rows that the latest comparison found missing, extra or different',
      latest,
      ({ differingRows }) => differingRows,
    );
    telemetry.measureByMapping(
      'millrace_verify_timestamp_seconds',
      'When the latest comparison ended',
      latest,
      ({ finishedAt }) => finishedAt,
    );
    telemetry.measure(
      'millrace_verify_result',
      '1 for the result of that comparison',
      ['mapping', 'result'],
      async () =>
        (await latest()).flatMap(({ mapping, result: found }) =>
          runVerificationSchema.shape.result.options.map((result) => ({
            labels: { mapping, result },
            value: Number(result === found),
          })),
        ),
    );
  }
}

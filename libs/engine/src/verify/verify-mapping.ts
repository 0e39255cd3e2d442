import {
  type ConnectorRegistry,
  destinationsOf,
  isTransformed,
  itemAt,
  type Mapping,
  MillraceError,
  type Run,
  showTableName,
  targetTableOf,
  type Verification,
} from '#model';
import { ConnectionFacts } from '../connection-facts.js';
import { Connections } from '../connections.js';
import { retrying } from '../coordination/retry.js';
import type { RunSpec } from '../run-spec.js';
import { Comparison } from './comparison.js';
import { findDifferences, type Findings } from './find-differences.js';
import { Repair, type RepairRun } from './repair.js';
import { withResultAsSource } from './result-as-source.js';
import { LOCK_PATIENCE_MS, runWithOwnStaging } from './run-with-own-staging.js';
import { verifyWarnings } from './verify-warnings.js';

const RETRIES = 3;

interface VerifyOptions {
  connectors: ConnectorRegistry;
  repair?: boolean;
  cancel: AbortSignal;
}

type Definition = Pick<RunSpec, 'mapping' | 'connections'>;

/** Compares a mapping's source and target in this process. An error is reported in the result, and not thrown. */
export async function verifyMapping(
  { mapping, connections }: Definition,
  options: VerifyOptions,
): Promise<Verification> {
  const all = destinationsOf(mapping);
  const facts = new ConnectionFacts(options.connectors, connections);
  const isDatabase = ({ target }: Mapping): boolean => !facts.writesFiles(target.connection);
  const compared = all.some(isDatabase) ? all.filter(isDatabase) : all;
  const results: Verification[] = [];
  for (const destination of compared) {
    const copy = { ...destination, sharedColumns: undefined };
    const isCopy =
      !isTransformed(copy) &&
      !copy.templates?.apply &&
      !copy.templates?.load &&
      !(mapping.targets && (copy.columns ?? []).some(({ expression }) => expression));
    results.push(
      await (isCopy
        ? verifyCopy({ mapping: copy, connections }, options)
        : verifyResult({ mapping: destination, connections }, options)),
    );
  }
  return all.length === 1 ? itemAt(results, 0) : combined(compared, results, all.length - compared.length);
}

async function verifyResult(definition: Definition, options: VerifyOptions): Promise<Verification> {
  const { name } = definition.mapping;
  try {
    if (options.repair)
      throw new MillraceError(
        'invalid_config',
        'cannot repair a transformation; run it again, after a reset of its state if it has one',
      );
    return await withResultAsSource(definition, options, async (copy, notes) => {
      const result = await verifyCopy(copy, options);
      return {
        ...result,
        mapping: name,
        notCompared: [...notes.notCompared, ...result.notCompared],
        warnings: [...notes.warnings, ...result.warnings],
      };
    });
  } catch (error) {
    return { ...unverified(name), error: MillraceError.from(error).toJSON() };
  }
}

function combined(destinations: Mapping[], results: Verification[], files: number): Verification {
  const total = unverified(itemAt(results, 0).mapping);
  for (const [index, { status, rows, differences, notCompared, warnings, repair, error }] of results.entries()) {
    const table = showTableName(targetTableOf(itemAt(destinations, index)));
    for (const count of Object.keys(rows) as (keyof typeof rows)[]) total.rows[count] += rows[count];
    total.differences.push(...differences);
    total.notCompared.push(...notCompared);
    total.warnings.push(
      ...[...(status === 'different' ? ['it differs'] : []), ...warnings].map((text) => `${table}: ${text}`),
    );
    total.repair ??= repair;
    total.error ??= error && { ...error, message: `${table}: ${error.message}` };
  }
  if (files > 0) total.warnings.push('targets that are files were not compared');
  const differs = results.some(({ status }) => status === 'different');
  return { ...total, status: total.error ? 'failed' : differs ? 'different' : 'equal' };
}

async function verifyCopy(definition: Definition, options: VerifyOptions): Promise<Verification> {
  let result = unverified(definition.mapping.name);
  try {
    const { verification, repair } = await compare(definition, options);
    result = verification;
    if (!options.repair || result.status === 'equal') return result;

    const left = [...repair.reasonsToLeave].map((reason) => `a repair leaves ${reason}`);
    result.warnings.push(...left);
    const restricted = await repair.run();
    if (!restricted) return result;
    const { missing, extra, different } = result.rows;
    const run = await runRepair(restricted, definition, options);
    const done = { found: { missing, extra, different }, run };
    result = { ...result, repair: done };
    if (run.error) return { ...result, status: 'failed', error: run.error };

    const { verification: after } = await compare(definition, options);
    return { ...after, warnings: [...after.warnings, ...left], repair: done };
  } catch (error) {
    const failure = options.cancel.aborted
      ? new MillraceError('cancelled', 'the comparison was cancelled')
      : MillraceError.from(error);
    return { ...result, status: 'failed', error: failure.toJSON() };
  }
}

function compare(
  { mapping, connections }: Definition,
  { connectors, cancel }: VerifyOptions,
): Promise<{ verification: Verification; repair: Repair }> {
  const retries = mapping.options?.retries ?? RETRIES;
  return retrying(
    async () => {
      const comparison = await Comparison.of(mapping, new Connections(connectors, connections, cancel));
      const repair = new Repair(comparison);
      const findings = await findDifferences(comparison, cancel, (group, counts) => repair.consider(group, counts));
      return { verification: verificationOf(comparison, findings), repair };
    },
    { retries, lockPatienceMs: LOCK_PATIENCE_MS, signal: cancel, onRetry: () => undefined },
  );
}

async function runRepair(
  { mapping, amendPlan }: RepairRun,
  definition: Definition,
  options: VerifyOptions,
): Promise<Run> {
  return {
    ...(await runWithOwnStaging({ ...definition, mapping }, options, amendPlan)),
    mapping: definition.mapping.name,
  };
}

function verificationOf(comparison: Comparison, findings: Findings): Verification {
  return {
    ...unverified(comparison.facts.mapping.name),
    ...findings,
    status: findings.differences.length + comparison.lacking.length > 0 ? 'different' : 'equal',
    notCompared: comparison.notCompared,
    warnings: verifyWarnings(comparison, findings),
  };
}

function unverified(mapping: string): Verification {
  return {
    mapping,
    status: 'failed',
    rows: { source: 0, target: 0, missing: 0, extra: 0, different: 0, pending: 0, fetched: 0 },
    differences: [],
    notCompared: [],
    warnings: [],
    repair: null,
    error: null,
  };
}

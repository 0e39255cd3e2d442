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
import { mergesChanges } from '../planning/reload.js';
import type { RunSpec } from '../run-spec.js';
import { findDifferences, type Findings } from './find-differences.js';
import { Repair, REPAIR_REQUESTED, type RepairRun } from './repair.js';
import { withResultAsSource } from './result-as-source.js';
import { LOCK_PATIENCE_MS, runWithOwnStaging } from './run-with-own-staging.js';
import { planVerification, type VerifiedCopy } from './verified-copy.js';
import { verifyWarnings } from './verify-warnings.js';

const RETRIES = 3;
/** How often a repair is tried if other runs commit before it can. */
const MOST_REPAIRS = 5;
const OVERTAKEN = 'another run of the mapping committed before the repair could, and was left to mend the table';
const NO_REPAIR = 'cannot repair a transformation; run it again, after a reset of its state if it has one';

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
    if (options.repair) throw new MillraceError('invalid_config', NO_REPAIR);
    return await withResultAsSource(definition, options, async (copy, notes) => {
      const result = await verifyCopy(copy, options);
      return {
        ...result,
        mapping: name,
        ...(result.repairable && { repairable: { refusal: NO_REPAIR, leaves: [] } }),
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
  const outlooks = results.flatMap(({ repairable }) => repairable ?? []);
  if (differs) {
    const refusals = outlooks.flatMap(({ refusal }) => refusal ?? []);
    const leaves = outlooks.flatMap(({ refusal, leaves: left }) =>
      refusal && left.length === 0 ? `a whole target: ${refusal}` : left,
    );
    total.repairable = { refusal: refusals.length === outlooks.length ? itemAt(refusals, 0) : null, leaves };
  }
  return { ...total, status: total.error ? 'failed' : differs ? 'different' : 'equal' };
}

async function verifyCopy(definition: Definition, options: VerifyOptions): Promise<Verification> {
  let result = unverified(definition.mapping.name);
  try {
    let { verification, repair, copy } = await compare(definition, options);
    result = verification;
    const { missing, extra, different } = result.rows;
    const left = (): string[] => [...repair.reasonsToLeave].map((reason) => `a repair leaves ${reason}`);
    for (let attempt = 1; options.repair && result.status !== 'equal'; attempt++) {
      const warnings = left();
      result = { ...result, warnings: [...verification.warnings, ...warnings] };
      const restricted = repair.run();
      if (!restricted) break;
      const run = await runRepair(restricted, definition, options);
      const isOvertaken = run.error?.code === 'superseded' && attempt < MOST_REPAIRS;
      const done = { found: { missing, extra, different }, run };
      result = { ...result, repair: done };
      if (run.error && !isOvertaken) return { ...result, status: 'failed', error: run.error };
      if (isOvertaken)
        await holdBackRuns(copy, new Connections(options.connectors, definition.connections, options.cancel));

      ({ verification, repair, copy } = await compare(definition, options));
      const notes = isOvertaken ? [OVERTAKEN] : warnings;
      result = { ...verification, warnings: [...verification.warnings, ...notes], repair: done };
      if (!isOvertaken) break;
    }
    return result;
  } catch (error) {
    const failure = options.cancel.aborted
      ? new MillraceError('cancelled', 'the comparison was cancelled')
      : MillraceError.from(error);
    return { ...result, status: 'failed', error: failure.toJSON() };
  }
}

/**
 * Keeps other runs from overtaking the next repair, which a follower would do every time. No run can then commit without
 * comparing, so whichever is first mends the table.
 */
async function holdBackRuns({ facts, load }: VerifiedCopy, connections: Connections): Promise<void> {
  if (!mergesChanges(facts.mapping)) return;
  await connections.withTarget(facts.mapping.target.connection, async (target) =>
    target.requestReload?.(load.stateKey, REPAIR_REQUESTED),
  );
}

function compare(
  { mapping, connections }: Definition,
  { connectors, cancel }: VerifyOptions,
): Promise<{ verification: Verification; repair: Repair; copy: VerifiedCopy }> {
  const retries = mapping.options?.retries ?? RETRIES;
  return retrying(
    async () => {
      const sessions = new Connections(connectors, connections, cancel);
      const copy = await planVerification(mapping, sessions);
      const repair = new Repair(copy);
      const findings = await findDifferences(copy, sessions, cancel, repair);
      return { verification: verificationOf(copy, findings, repair), repair, copy };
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

function verificationOf(copy: VerifiedCopy, findings: Findings, repair: Repair): Verification {
  const { rows, differences } = findings;
  const differs = differences.length + copy.lacking.length > 0;
  return {
    ...unverified(copy.facts.mapping.name),
    status: differs ? 'different' : 'equal',
    ...(differs && { repairable: repair.outlook }),
    rows,
    differences,
    notCompared: copy.notCompared,
    warnings: verifyWarnings(copy, findings),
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

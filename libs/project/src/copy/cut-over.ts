import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import {
  type Connections,
  cutOverTimeOf,
  DEFAULT_TABLES_AT_ONCE,
  finishStructure,
  releaseTables,
  scannedChecksum,
  verifyMapping,
} from '#engine';
import {
  isTransformed,
  loadTypeOf,
  type Mapping,
  MillraceError,
  type Run,
  runCancelled,
  type StructureReport,
  type Verification,
  withAllRows,
} from '#model';
import { connectionsOf, type LoadedProject } from '../load-project.js';
import { selectMappings } from '../select-mappings.js';
import { forEveryTable } from './survey-tables.js';

/** The source must stand still for at least this long, so that a small database does not pass between two writes. */
const QUIET_MS = 2000;
/** A follower may commit first, and so supersede a drain. */
const MOST_DRAINS = 3;

/** What `--json` prints for a cutover. */
export interface Cutover {
  mapping: string;
  /** `writing` means that the source changed while it was compared. */
  status: 'equal' | 'different' | 'writing' | 'failed';
  /** When the tables were cut over, now or earlier. It is null if they were not. */
  cutOverAt: string | null;
  wasCutOverBefore: boolean;
  runs: Run[];
  verifications: Verification[];
  /** The mappings whose source tables changed during the cutover. */
  changing: string[];
  structure?: StructureReport;
  droppedSlots: string[];
}

export interface CutoverSteps {
  cancel: AbortSignal;
  repair?: boolean;
  /** How long the source must stand still, at least. */
  quietMs?: number;
  /** Runs the mapping once, and gives the runs of its tables. */
  drain(): Promise<Run[]>;
  onVerified?(verification: Verification): void;
}

/**
 * Hands the target over to the application, if the source stands still and every table is equal. Otherwise the slot
 * stays, so that the copy can go on. Tables that were cut over before are only compared.
 */
export async function cutOver(project: LoadedProject, name: string, steps: CutoverSteps): Promise<Cutover> {
  const { cancel } = steps;
  const connections = connectionsOf(project, cancel);
  const mappings = await selectMappings(project, [name]);
  await refuseUnverifiable(mappings, connections);
  const times = await forEveryTable(mappings, (mapping) => cutOverTimeOf(mapping, connections));
  const earlier = times.find((time) => time !== undefined);
  const result: Cutover = {
    mapping: name,
    status: 'failed',
    cutOverAt: earlier ?? null,
    wasCutOverBefore: earlier !== undefined,
    runs: [],
    verifications: [],
    changing: [],
    droppedSlots: [],
  };
  if (earlier !== undefined) {
    const droppedSlots = await releaseTables(mappings, connections, earlier);
    const verifications = await verifyAll(project, mappings, { ...steps, repair: false });
    return { ...result, droppedSlots, verifications, status: statusOf(verifications) };
  }

  const before = await checksumsOf(mappings, connections);
  const quietUntil = Date.now() + (steps.quietMs ?? QUIET_MS);
  result.runs = await drain(steps);
  if (result.runs.some(({ status }) => status !== 'succeeded') && !isSuperseded(result.runs)) return result;
  result.verifications = await verifyAll(project, mappings, steps);
  await sleep(Math.max(0, quietUntil - Date.now()), undefined, { signal: cancel }).catch(() => undefined);
  if (cancel.aborted) throw runCancelled();
  // Tables are compared one by one, and a follower would hide later writes by loading them.
  const after = await checksumsOf(await selectMappings(project, [name]), connections);
  const pending = result.verifications.flatMap(({ mapping, rows }) => (rows.pending > 0 ? mapping : []));
  const changed = [...before.keys(), ...after.keys()].filter((table) => before.get(table) !== after.get(table));
  result.changing = [...new Set([...changed, ...pending])];
  result.status = result.changing.length > 0 ? 'writing' : statusOf(result.verifications);
  if (result.status !== 'equal') return result;

  result.structure = await finishStructure(mappings, connections);
  const cutOverAt = new Date().toISOString();
  // From here on a signal must not leave the work half done.
  return { ...result, cutOverAt, droppedSlots: await releaseTables(mappings, connectionsOf(project), cutOverAt) };
}

async function refuseUnverifiable(mappings: Mapping[], connections: Connections): Promise<void> {
  const unfit = mappings.find(
    (one) => one.targets ?? (isTransformed(one) || !connections.runsSql(one.target.connection)),
  );
  if (unfit)
    throw new MillraceError('invalid_config', `${unfit.name}: a cutover needs a plain copy into one SQL database`);
  for (const name of new Set(mappings.map(({ source }) => source.connection))) {
    if (await connections.withSource(name, (source) => Promise.resolve(source.compare !== undefined))) continue;
    throw new MillraceError(
      'invalid_config',
      `a cutover compares both ends, and connection "${name}" cannot be verified`,
    );
  }
}

async function drain(steps: CutoverSteps): Promise<Run[]> {
  for (let attempt = 1; ; attempt++) {
    const runs = await steps.drain();
    if (!isSuperseded(runs) || attempt === MOST_DRAINS || steps.cancel.aborted) return runs;
  }
}

function isSuperseded(runs: Run[]): boolean {
  const codes = runs.flatMap(({ error }) => (error && error.code !== 'cancelled' ? error.code : []));
  return codes.length > 0 && codes.every((code) => code === 'superseded');
}

function verifyAll(project: LoadedProject, mappings: Mapping[], steps: CutoverSteps): Promise<Verification[]> {
  const { connections, connectors } = project;
  const { repair, cancel } = steps;
  return pLimit(DEFAULT_TABLES_AT_ONCE).map(mappings, async (mapping) => {
    const verify = (): Promise<Verification> => verifyMapping({ mapping, connections }, { connectors, repair, cancel });
    const first = await verify();
    // A table looks empty to a snapshot that was taken just before a follower refreshed it.
    const verification = first.status === 'different' && loadTypeOf(mapping).replaces ? await verify() : first;
    steps.onVerified?.(verification);
    return verification;
  });
}

function statusOf(verifications: Verification[]): Cutover['status'] {
  if (verifications.some(({ status }) => status === 'failed')) return 'failed';
  return verifications.every(({ status }) => status === 'equal') ? 'equal' : 'different';
}

/** Returns a checksum of each mapping's source table, by the mapping's name. */
async function checksumsOf(mappings: Mapping[], connections: Connections): Promise<Map<string, string>> {
  const checksums = await forEveryTable(mappings, ({ name, source: given }) =>
    connections.withSource(given.connection, async (source) => {
      const selection = source.checksum ? given : withAllRows(given);
      const columns = (await source.describe(selection)).columns.map((column) => column.name);
      const checksum = await (source.checksum?.({ selection, columns }) ??
        scannedChecksum(source, { selection, columns }));
      return [name, JSON.stringify([columns, checksum?.value])] as const;
    }),
  );
  return new Map(checksums);
}

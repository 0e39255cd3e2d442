import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import {
  EMPTY_STATE,
  type LoadPlan,
  type LoadResult,
  MillraceError,
  type Plan,
  type StateKey,
  type StoredReject,
} from '#model';
import { makeScratchFolder } from '#staging';
import {
  type Manifest,
  type HashCounts,
  newDraftName,
  REMEMBERED_RUNS,
  resultIn,
  stateIn,
} from '#kits/files/manifests/manifest';
import { ManifestStore } from '#kits/files/manifests/manifest-store';
import { superseded } from '#kits/state/superseded';
import type { SalesforceConfig } from '../settings.js';
import { type JobJournal, sentByAnotherAttempt } from './job-journal.js';

export interface Delivery {
  result: LoadResult;
  hashes: HashCounts;
  /** The manifest as it was before the first record was sent. */
  before: Manifest;
  /** For an insert, the number of recorded jobs that the result accounts for. */
  jobs?: number;
  /** The path of a local file of rejected rows. */
  rejects?: string;
}

/**
 * Keeps the state, ledger, job journal and rejected rows, for which Salesforce has no tables. It
 * uses manifests as a file target does, in a folder for each org.
 */
export class SalesforceState {
  readonly files: ManifestStore;

  constructor(settings: NonNullable<SalesforceConfig['state']>, org: string, signal?: AbortSignal) {
    this.files = new ManifestStore({ ...settings, path: settings.path.replace(/\/*$/, () => `/${org}`) }, signal);
  }

  read(object: string): Promise<Manifest> {
    return this.files.withLog(object, (log) => log.read());
  }

  /** Fails if the store cannot be written. */
  async probe(object: string): Promise<void> {
    let first: number | undefined;
    await this.files.withLog(object, (log) =>
      log.update(({ sequence }) => (sequence > (first ??= sequence) ? null : {})),
    );
  }

  /**
   * A journal that outlasts the run, so that the mapping's next run finds the jobs of a failed one.
   */
  journal(plan: Plan, load: LoadPlan): JobJournal {
    const { table, mapping } = load.stateKey;
    return {
      read: async () => jobsOf(await this.read(table.name), mapping),
      add: async (job, known) => {
        const entry = { ...job, mapping, runId: plan.runId, instant: plan.instant };
        await this.files.withLog(table.name, (log) =>
          log.update((latest) => {
            if (latest.jobs?.some(({ id }) => id === job.id)) return null;
            requireOpen(latest, plan, load);
            if (jobsOf(latest, mapping).length !== known) throw sentByAnotherAttempt();
            return { jobs: [...(latest.jobs ?? []), entry] };
          }),
        );
      },
    };
  }

  /**
   * Records a finished run. Its records are already in Salesforce, so it is recorded even if the
   * state has changed meanwhile.
   */
  record(plan: Plan, load: LoadPlan, { result, hashes, before, jobs, rejects }: Delivery): Promise<LoadResult> {
    const { stateKey, nextState, expectedVersion } = load;
    const { table, mapping } = stateKey;
    return this.files.withLog(table.name, async (log, destination) => {
      const manifest = await log.update(async (latest) => {
        if (resultIn(latest, plan.runId)) return null;
        // Jobs that this run has not seen must stay recorded, or their rows would be sent again.
        if (jobs !== undefined && jobsOf(latest, mapping).length !== jobs) throw sentByAnotherAttempt();
        const draft = `${log.drafts}/${newDraftName(plan, load)}`;
        const path = `${rejectsFolder(stateKey)}/${plan.instant.replace(/\D/g, '').slice(0, 17)}-${plan.runId}.jsonl`;
        if (rejects) await destination.draft(rejects, draft, path);
        const current = stateIn(latest, mapping);
        const moved = current && current.version !== expectedVersion;
        let state = moved ? current : { ...nextState, mapping, version: expectedVersion + 1, marks: hashes };
        let warning = 'the state was changed during this run, and stays as that left it';
        // Either of two concurrent runs may have overwritten a record with an older row, so the
        // progress of both is undone.
        if (moved && jobs === undefined && latest.ledger.at(-1)?.runId !== before.ledger.at(-1)?.runId) {
          state = { ...EMPTY_STATE, marks: {}, ...stateIn(before, mapping), mapping, version: current.version + 1 };
          warning = 'another run wrote at the same time, so the next run sends the rows of both again';
        }
        const finalResult = moved
          ? { ...result, watermark: state.position?.watermark ?? null, warnings: [...result.warnings, warning] }
          : result;
        return {
          states: [...latest.states.filter((other) => other !== current), state],
          ledger: [...latest.ledger, { runId: plan.runId, result: finalResult }].slice(-REMEMBERED_RUNS),
          jobs: latest.jobs?.filter((job) => job.mapping !== mapping),
          publications: rejects ? [{ draft, path }] : [],
        };
      });
      return resultIn(manifest, plan.runId) ?? result;
    });
  }

  async *rejects(key: StateKey): AsyncGenerator<StoredReject> {
    const [object, folder] = [key.table.name, rejectsFolder(key)];
    const listed = await this.files.withLog(object, (_log, destination) => destination.list(folder));
    const scratch = await makeScratchFolder();
    const local = join(scratch.path, 'rejects');
    try {
      for (const name of (listed?.files ?? []).toSorted().reverse()) {
        await this.files.withLog(object, (_log, destination) => destination.download(`${folder}/${name}`, local));
        const file = await open(local);
        try {
          for await (const line of file.readLines()) yield JSON.parse(line) as StoredReject;
        } finally {
          await file.close();
        }
      }
    } finally {
      await scratch.remove();
    }
  }
}

/**
 * Throws if the plan may send no more records. Of two runs that insert concurrently, the later one
 * continues.
 */
export function requireOpen(manifest: Manifest, plan: Plan, load: LoadPlan): void {
  const { mapping } = load.stateKey;
  if ((stateIn(manifest, mapping)?.version ?? 0) !== load.expectedVersion) throw superseded(load);
  if (manifest.closed.includes(plan.id)) throw new MillraceError('plan_outdated', 'this plan has been given up');
  const later = jobsOf(manifest, mapping).find(({ runId, instant }) => runId !== plan.runId && instant > plan.instant);
  if (later) throw new MillraceError('superseded', `the later run ${later.runId} has taken over these inserts`);
}

function jobsOf({ jobs = [] }: Manifest, mapping: string): NonNullable<Manifest['jobs']> {
  return jobs.filter((job) => job.mapping === mapping);
}

/** The folder is named by a hash, since a mapping's name may contain any character. */
function rejectsFolder({ table, mapping }: StateKey): string {
  return `${table.name}_rejects/${createHash('sha256').update(mapping).digest('hex').slice(0, 16)}`;
}

import { MillraceError, type RunNotes } from '#model';

export interface RecordedJob {
  id: string;
  /** How many records were uploaded to the job. */
  rows: number;
}

/**
 * The insert jobs whose run has not succeeded yet. A job is added after its upload and before it is closed for
 * processing, so every record that Salesforce may have inserted belongs to a job that is listed here.
 */
export interface JobJournal {
  read(): Promise<RecordedJob[]>;
  /** Fails unless the journal has exactly `known` jobs, so that of two attempts only one starts the next job. */
  add(job: RecordedJob, known: number): Promise<void>;
}

export function sentByAnotherAttempt(): MillraceError {
  return new MillraceError('conflict', 'another attempt is inserting the same rows into Salesforce');
}

/**
 * The journal for a connection with no `state.path`. It lasts only as long as the run, so it
 * protects against a lost worker but not across runs.
 */
export function journalInNotes(notes: RunNotes): JobJournal {
  const nameOf = (index: number): string => `salesforce-job-${index}`;
  return {
    async read() {
      const jobs: RecordedJob[] = [];
      for (;;) {
        const note = await notes.read(nameOf(jobs.length));
        if (note === null) return jobs;
        jobs.push(JSON.parse(note) as RecordedJob);
      }
    },
    async add(job, known) {
      const note = JSON.stringify(job);
      await notes.writeOnce(nameOf(known), note);
      if ((await notes.read(nameOf(known))) !== note) throw sentByAnotherAttempt();
    },
  };
}

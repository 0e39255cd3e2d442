import { hash } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { findWritten, newRunId, outcomeOfRuns, runOf } from '#engine';
import { chooseNotices, type Chosen, receiverId, type RunNotice, withWarningsOf } from '#kits/notices/choose-notices';
import type { NoticeFault } from '#kits/notices/send-notice';
import { userFolder } from '#kits/user-folder';
import { type FollowStatus, itemAt, messageOf, NO_ROWS, type Receiver, type Run, type Workflow } from '#model';
import type { LoadedProject } from './load-project.js';

type Subject = { name: string; notify?: Receiver[] };
/** What is kept between processes. Its notices are those that are still to be delivered. */
type Kept = Partial<Chosen>;

const MOST_UNDELIVERED = 20;
/** A follower's fault is told once it has lasted this long. */
const PATIENCE_MS = 60_000;
/** A follower may have no next run to send an undelivered notice with, so it tries again this often. */
const RESEND_MS = 60_000;

/**
 * Tells the receivers of a project how its runs in this process end. What has been told, and what could not be
 * delivered, is kept in the user's folder for the next process. Nothing here fails a run.
 */
export class ProjectNotices {
  private queue = Promise.resolve();
  private readonly kept = new Map<string, Kept>();
  private readonly followers = new Map<string, { faultySince?: number; isTold: boolean }>();
  /** When each mapping's undelivered notices were last tried. */
  private readonly triedAt = new Map<string, number>();
  /** The receivers that hang or have asked for a pause, by their ids. */
  private readonly paused = new Map<string, { fault: NoticeFault; until: number }>();

  constructor(
    private readonly project: LoadedProject,
    private readonly warn: (name: string, text: string) => void = () => undefined,
  ) {}

  /** Takes the runs that one name led to. A receiver of a workflow is not told of its mappings too. */
  ofWork(work: Workflow | { name: string }, runs: Run[]): void {
    const written = findWritten(work.name, this.project.mappings);
    if (!('mappings' in work)) return written && this.tell(written, work.name, runs);
    this.tell(work, work.name, runs);
    for (const { name } of work.mappings) {
      const step = findWritten(name, this.project.mappings);
      const notify = step?.notify?.filter(({ url }) => !work.notify?.some((receiver) => receiver.url === url));
      const own = runs.filter(({ mapping }) => findWritten(mapping, this.project.mappings) === step);
      this.tell({ name, notify }, name, own);
    }
  }

  /** Takes a follower's report, and tells of a lasting fault and of its end. */
  ofFollower({ mapping: name, state, errors, watermark }: FollowStatus): void {
    this.resend(name);
    const follower = this.followers.get(name) ?? { isTold: false };
    this.followers.set(name, follower);
    const error = errors.find(({ code }) => code !== 'cancelled') ?? errors[0] ?? null;
    if (Boolean(error) !== (follower.faultySince !== undefined)) {
      Object.assign(follower, { faultySince: error ? Date.now() : undefined, isTold: false });
    }
    const isDue = error ? Date.now() - (follower.faultySince ?? 0) >= PATIENCE_MS : state === 'following';
    if (follower.isTold || !isDue) return;
    follower.isTold = true;
    const outcome = { status: error ? 'failed' : 'succeeded', rows: NO_ROWS, watermark, error } as const;
    this.ofWork({ name }, [runOf(newRunId(), name, { ...outcome, warnings: [] }, new Date().toISOString())]);
  }

  /** Resolves once every notice has been tried. */
  sent(): Promise<void> {
    return this.queue;
  }

  private tell(subject: Subject, name: string, runs: Run[]): void {
    if (!subject.notify?.length || runs.length === 0) return;
    const first = itemAt(runs, 0);
    const run =
      runs.length === 1 && first.mapping === name
        ? first
        : withWarningsOf(runOf(newRunId(), name, outcomeOfRuns(runs), first.startedAt ?? ''), runs);
    this.enqueue(subject, run);
  }

  private resend(name: string): void {
    const [triedAt, written] = [this.triedAt.get(name), findWritten(name, this.project.mappings)];
    if (!written || triedAt === undefined || Date.now() - triedAt < RESEND_MS) return;
    this.triedAt.delete(name);
    this.enqueue(written);
  }

  private enqueue(subject: Subject, run?: Run): void {
    this.queue = this.queue
      .then(() => this.deliver(subject, run))
      .catch((error: unknown) =>
        this.warn(subject.name, `what its receivers were told could not be kept: ${messageOf(error)}`),
      );
  }

  private async send(receiver: Receiver, notice: RunNotice): Promise<NoticeFault | null> {
    const pause = this.paused.get(receiverId(receiver));
    if (pause && Date.now() < pause.until) return pause.fault;
    const { sendNotice } = await import('#kits/notices/send-notice');
    const fault = await sendNotice(receiver, notice);
    if (fault?.pauseMs) this.paused.set(receiverId(receiver), { fault, until: Date.now() + fault.pauseMs });
    return fault;
  }

  /** Sends the notices that are left from earlier, and then those of the run. */
  private async deliver(subject: Subject, run?: Run): Promise<void> {
    const path = join(userFolder('notices'), hash('sha256', `${this.project.folder}\n${subject.name}`));
    const stored = (): Promise<Kept> => readFile(path, 'utf8').then((text) => JSON.parse(text) as Kept);
    const before = await stored().catch((): Kept => this.kept.get(path) ?? {});
    const { notices, memory } = run ? chooseNotices(subject, run, before.memory) : { ...before, notices: [] };
    const undelivered: Chosen['notices'] = [];
    for (const one of [...(before.notices ?? []), ...notices]) {
      const receiver = subject.notify?.find((candidate) => receiverId(candidate) === one.receiver);
      // A receiver gets its notices in their order.
      if (undelivered.some((earlier) => earlier.receiver === one.receiver)) undelivered.push(one);
      else if (receiver) {
        const fault = await this.send(receiver, one.notice);
        if (fault === null) continue;
        undelivered.push(one);
        this.warn(subject.name, `a notice was not delivered, and will be sent with the next run: ${fault.reason}`);
      }
    }
    if (undelivered.length > 0) this.triedAt.set(subject.name, Date.now());
    const kept = { memory, notices: undelivered.slice(-MOST_UNDELIVERED) };
    this.kept.set(path, kept);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(`${path}.${process.pid}`, JSON.stringify(kept), { mode: 0o600 });
    await rename(`${path}.${process.pid}`, path);
  }
}

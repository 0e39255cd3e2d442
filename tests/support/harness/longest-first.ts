import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Small files that take long. By size alone they would start last, and leave the other workers idle. */
const LONG = /\/(package|workers|histories|serve|short|console|cdc|tests\/transform\/[\w-]+)\.test\.ts$/;

export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (LONG.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

import { type LoadPlan, MillraceError } from '#model';

export function superseded({ stateKey }: LoadPlan): MillraceError {
  const cause = `another run of "${stateKey.mapping}" committed first, or its state was set meanwhile`;
  return new MillraceError('superseded', `${cause}; this run changed nothing`);
}

import { destinationsOf, findCycle, type GraphStep, itemAt, type Mapping, MillraceError } from '#model';
import type { ConnectionFacts } from '../connection-facts.js';

/** Mappings that commit together, each ordered after those that it needs. The unit has the name of the first. */
export interface AtomicUnit extends Required<GraphStep> {
  mappings: Mapping[];
}

/** A step of a workflow, with a mapping for each of its tables. */
export interface ListedStep extends GraphStep {
  mappings: Mapping[];
}

/** Groups an atomic workflow's mappings by the target connections that they share. */
export function atomicUnits(steps: ListedStep[], connections: ConnectionFacts): AtomicUnit[] {
  const ordered = inOrder(steps).flatMap(({ mappings, needs = [] }) => mappings.map((mapping) => ({ mapping, needs })));
  const targetsOf = (mapping: Mapping): string[] => destinationsOf(mapping).map(({ target }) => target.connection);
  let groups: (typeof ordered)[] = [];
  for (const member of ordered) {
    const shares = (group: typeof ordered): boolean =>
      group.some(({ mapping }) => targetsOf(mapping).some((name) => targetsOf(member.mapping).includes(name)));
    const joined = new Set([...groups.filter(shares).flat(), member]);
    groups = [...groups.filter((group) => !shares(group)), ordered.filter((one) => joined.has(one))];
  }
  const nameOf = (group: typeof ordered): string => itemAt(group, 0).mapping.name;
  const units = groups.map((group) => {
    const needed = steps
      .filter(({ name }) => group.some(({ needs }) => needs.includes(name)))
      .flatMap(({ mappings }) => mappings);
    const others = groups.filter((other) => other !== group && other.some(({ mapping }) => needed.includes(mapping)));
    return { name: nameOf(group), needs: others.map(nameOf), mappings: group.map(({ mapping }) => mapping) };
  });
  for (const { mappings } of units.filter((unit) => unit.mappings.length > 1)) {
    const targets = mappings.flatMap(targetsOf);
    const shared = targets.find(
      (name, index) => targets.indexOf(name) < index && connections.capabilities(name).guarantee !== 'transaction',
    );
    if (shared !== undefined)
      refuse(`connection "${shared}" has no transaction, so its mappings cannot commit together`);
  }
  const cycle = findCycle(units);
  if (cycle) refuse(`mappings into different connections each wait for the other's commit: ${cycle.join(' needs ')}`);
  return units;
}

/** Keeps the listed order of the steps, except that each comes after those that it needs. */
function inOrder(steps: ListedStep[]): ListedStep[] {
  const ordered = new Set<ListedStep>();
  const add = (step: ListedStep): void => {
    if (ordered.has(step)) return;
    for (const need of steps.filter(({ name }) => step.needs?.includes(name))) add(need);
    ordered.add(step);
  };
  steps.forEach(add);
  return [...ordered];
}

function refuse(cause: string): never {
  throw new MillraceError('invalid_config', `atomic: ${cause}`);
}

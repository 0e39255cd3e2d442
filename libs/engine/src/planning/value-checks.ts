import { type Column, elementTypesOf, holds, MillraceError, type ValueCheck, type TargetCapabilities } from '#model';

/** What must look at a column's values on their way into `work`, if anything. With `rejects`, every value. */
export function valueCheckOf(
  index: number,
  { name, type: from, native }: Column,
  work: Column,
  capabilities: TargetCapabilities,
  rejects: boolean,
): ValueCheck | undefined {
  const isSame = native.system === work.native.system && native.name === work.native.name;
  // Two enums of one name may have different labels.
  if (isSame && (work.native.builtIn || !rejects)) return undefined;
  const limits = capabilities.limitsOf(work);
  // What breaks a pattern, the target may store as something else rather than refuse.
  const patterned = limits.pattern !== undefined;
  const bothOwn = work.type.kind === 'other' && from.kind === 'other' && native.system === work.native.system;
  if (!isSame && !patterned && bothOwn && /\(\d/.test(work.native.name)) {
    throw new MillraceError(
      'bad_value',
      `column "${name}" is ${native.name}, whose values the target's ${work.native.name} may round or cut`,
    );
  }
  const converts =
    elementTypesOf(from, work.type) !== undefined ||
    patterned ||
    limits.binaryJsonNumbers ||
    (work.type.kind !== 'other' && !holds(work.type, from));
  const limited = Object.keys(limits).length > 0 || (rejects && work.type.kind === 'other');
  return converts || limited ? { column: index, from, limits, always: converts || rejects } : undefined;
}

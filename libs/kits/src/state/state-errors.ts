import { MillraceError, showTableName, type StateKey } from '#model';

export function alreadyHasState({ table, mapping }: StateKey): MillraceError {
  return new MillraceError(
    'invalid_config',
    `mapping "${mapping}" already has a state of its own for ${showTableName(table)}, which a rename would overwrite`,
  );
}

export function changedDuringRename({ mapping }: StateKey): MillraceError {
  return new MillraceError('conflict', `a run of "${mapping}" committed during the rename; rename it again`);
}

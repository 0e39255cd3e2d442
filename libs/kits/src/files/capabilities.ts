import {
  addedColumn,
  type Column,
  type ColumnType,
  commonType,
  MillraceError,
  NO_VALUES,
  sameType,
  type TargetCapabilities,
  TEXT,
} from '#model';

/** Files keep every type as it is. A format that cannot represent a type writes it as text. */
export const FILE_CAPABILITIES: TargetCapabilities = {
  guarantee: 'atomic publish',
  writesFiles: true,
  formats: ['csv'],
  maxNameBytes: null,
  caseSensitiveNames: false,
  storedAs,
  declaredAs(name, typeName) {
    const type = commonType(typeName.replace(/^char(acter)? ?\(/i, 'varchar('));
    if (type) return storedAs(addedColumn(name, type));
    const usual = 'text, varchar(n), integer, bigint, decimal(p,s), double, boolean, date or timestamp';
    throw new MillraceError('invalid_config', `column "${name}": files have no type ${typeName}; use ${usual}`);
  },
  limitsOf: () => ({}),
  rewrites: () => undefined,
};

function storedAs({ name, nullable, type: given, native }: Column): Column {
  // List types are kept only if planning asked for them, which it does for Parquet. A source's own
  // lists become text.
  const isList = given.kind === 'other' && given.listOf !== undefined && native.system === 'millrace';
  const type = (given.kind === 'other' && !isList) || sameType(given, NO_VALUES) ? TEXT : given;
  return { name, nullable, type, native: { system: 'file', name: nameOf(type), builtIn: true } };
}

function nameOf(type: ColumnType): string {
  if (type.kind === 'other' && type.listOf) return `${nameOf(type.listOf)}[]`;
  if ('bits' in type) return `${type.kind}${type.bits}`;
  if ('digits' in type && type.digits) return `decimal(${type.digits.precision},${type.digits.scale})`;
  if ('length' in type && type.length !== null) return `varchar(${type.length})`;
  return 'precision' in type ? `${type.kind}(${type.precision})` : type.kind;
}

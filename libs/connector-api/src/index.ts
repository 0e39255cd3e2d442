// The package's entry `millrace/connector`: all that a connector needs, be it built in or a plugin.
export { z } from 'zod';
export * from './define-connector.js';
export { parseJson } from './parse-json.js';
export type * from './tables.js';

// Settings
export {
  type ConnectionWith,
  encodingSchema,
  hideSecrets,
  localPath,
  millisecondsOf,
  secret,
  secretsOf,
  sessionFields,
  timeoutSchema,
  urlSchema,
  withSecretEntries,
  withSecretsIn,
} from '#model';
export { serverFields } from '#kits/database/settings';
export { isLocalHost, TLS_ADVICE } from '#model';

// The settings of a mapping, and how to refuse some
export { type Incremental, type MappingInput, problemsOf, type SettingRule } from '#model';

// Names
export { findByName, parseTableName, requireByName, showTableName } from '#model';

// The folders that a server may use
export { fileRoots, realPathOf, withinRoots } from '#kits/files/file-roots';

// Errors
export { type ConfigProblem, type ErrorCode, MillraceError } from '#model';

// Column types
export { type Column, type ColumnType, commonType, type NativeType, type ValueLimits } from '#model';
export { isTemporal, NO_VALUES, roundValue, showValue, TEXT } from '#model';

// The roles of a connector, and of its sessions
export type {
  ChangeReader,
  Connector,
  Located,
  QueryRunner,
  RejectReader,
  RowComparer,
  SlotOwner,
  Source,
  SourceRole,
  StateKeeper,
  TableBrowser,
  TableLister,
  TableLoader,
  TableReader,
  Target,
  TargetCapabilities,
  TargetRole,
} from '#model';

// What the required roles take and give
export type {
  Chunk,
  CommitPlan,
  ListedTable,
  LoadPlan,
  LoadResult,
  Partition,
  Plan,
  Position,
  PreparedRead,
  ReadPlan,
  ReadRequest,
  SourceDescription,
  SourceSelection,
  State,
  TableName,
  TargetInspection,
} from '#model';
export type {
  CheckRequest,
  Json,
  LoadInput,
  RowCounts,
  ScanRequest,
  StagedChunks,
  StateContent,
  StateKey,
  TableState,
} from '#model';
export { EMPTY_STATE, NO_ROWS, STATE_FORMAT } from '#model';

// What a source of changes takes and gives
export {
  type ChangeBatch,
  type ChangeStream,
  ChangesUnknown,
  type FixedRead,
  type FollowedRead,
  type Reload,
} from '#model';

// What a source that can be verified takes and gives
export type { ChangesSince, ComparedRows, KeyRanges, RowChooser, RowSet } from '#model';
export { withAllRows } from '#model';

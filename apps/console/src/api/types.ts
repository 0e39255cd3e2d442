import type { components, paths } from './openapi';

type JsonOf<Operation> = Operation extends { responses: { 200: { content: { 'application/json': infer Body } } } }
  ? Body
  : never;
type Got<Path extends keyof paths> = JsonOf<paths[Path]['get']>;
type Posted<Path extends keyof paths> = JsonOf<paths[Path]['post']>;

export type Problem = components['schemas']['Problem'];
export type FieldError = NonNullable<Problem['errors']>[number];
export type Caller = Got<'/api/v1/whoami'>;
export type Role = Caller['role'];
export type Overview = Got<'/api/v1/overview'>;

export type Connection = Got<'/api/v1/connections/{name}'>;
export type NamedConnection = Connection & { name: string };
export type ListedTable = Got<'/api/v1/connections/{name}/tables'>['items'][number];
export type TableSample = Got<'/api/v1/connections/{name}/tables/{table}'>;

export type Mapping = Got<'/api/v1/mappings/{name}'>;
export type MappingStatus = Got<'/api/v1/mapping-statuses'>['items'][number];
export type Health = MappingStatus['health'];
export type Follow = NonNullable<MappingStatus['follow']>;
export type LoadType = Got<'/api/v1/load-types'>['items'][number];
export type RowPreview = Posted<'/api/v1/drafts/rows'>;
export type Plan = Posted<'/api/v1/mappings/{name}/plan'>['items'][number];
export type Verification = Posted<'/api/v1/mappings/{name}/verify'>['items'][number];

export type Workflow = Got<'/api/v1/workflows/{name}'>;
export type Schedule = NonNullable<Workflow['schedule']>;

export type ListedSchedule = Got<'/api/v1/schedules'>['items'][number];

export type RunWithOptions = Got<'/api/v1/next-runs'>['items'][number];
export type ForeignRows = Got<'/api/v1/foreign-rows'>;
export type Run = Got<'/api/v1/runs'>['items'][number];
export type RunDetail = Got<'/api/v1/runs/{id}'>;
export type RunOptions = NonNullable<
  paths['/api/v1/mappings/{name}/runs']['post']['requestBody']
>['content']['application/json'];

export type WildcardTables = Got<'/api/v1/mappings/{name}/tables'>;
export type Copy = Got<'/api/v1/copies/{name}'>;
export type CopyCheck = Posted<'/api/v1/drafts/copy'>;
export type CopyRequest = paths['/api/v1/copies']['post']['requestBody']['content']['application/json'];
export type FileSettings = NonNullable<NonNullable<CopyRequest['file']>['settings']>;

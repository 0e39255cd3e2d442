/** The subset of JSON Schema that the forms use. */
export interface JsonSchema {
  $ref?: string;
  $defs?: Record<string, JsonSchema>;
  type?: string | string[];
  default?: unknown;
  title?: string;
  description?: string;
  properties?: Record<string, JsonSchema>;
  required?: string[];
  items?: JsonSchema;
  enum?: string[];
  const?: string;
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  additionalProperties?: JsonSchema | boolean;
  writeOnly?: boolean;
  /** Set if the value may be a path on the server. */
  'x-path'?: string;
  /** The values of the `type` beside this setting to which it applies. */
  'x-for-types'?: string[];
  /** In an object, the setting that `x-for-types` goes by, if that is not `type`. */
  'x-type-key'?: string;
  /** The kind of system, in the schema of a connection type. */
  'x-kind'?: 'database' | 'files' | 'service';
}

import { isMap, isScalar, isSeq, parseDocument, type Scalar } from 'yaml';
import { type JsonSchema, schemaAt, takes } from './json-schema';

/**
 * Parses YAML by the rules of a project file, so `table: 0123` is text. Throws for a value that would not be kept as
 * written.
 */
export function readYaml(text: string, schema: JsonSchema | undefined): unknown {
  const document = parseDocument(text, { merge: true, logLevel: 'error' });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem?.code === 'TAG_RESOLVE_FAILED') throw new Error('a value that begins with "!" must be in quotes');
  if (problem) throw problem;
  keepSourceText(document.contents, schema);
  // The round trip through JSON refuses an alias that contains itself.
  return JSON.parse(JSON.stringify(document.toJS()));
}

function keepSourceText(node: unknown, schema: JsonSchema | undefined): void {
  const inside = (step: unknown): JsonSchema | undefined => schema && schemaAt(schema, String(step));
  if (isMap(node)) for (const { key, value } of node.items) keepSourceText(value, inside(key));
  else if (isSeq(node)) for (const item of node.items) keepSourceText(item, inside(0));
  else if (isScalar(node)) keepScalar(node, schema);
}

function keepScalar(node: Scalar, schema: JsonSchema = {}): void {
  const { value, source } = node;
  if (typeof value !== 'number' && typeof value !== 'boolean') return;
  const fits = takes(schema, typeof value) || (typeof value === 'number' && takes(schema, 'integer'));
  if (!fits && takes(schema, 'string')) node.value = source;
  else if (typeof value === 'number' && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER))
    throw new Error(`${source} cannot be kept exactly as a number; put it in quotes`);
}

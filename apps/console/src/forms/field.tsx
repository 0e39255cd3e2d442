import {
  Autocomplete,
  MultiSelect,
  NumberInput,
  PasswordInput,
  Select,
  TagsInput,
  Textarea,
  TextInput,
} from '@mantine/core';
import type { ReactNode } from 'react';
import { labelOf, sentence } from '../ui/format';
import { errorAt, useForm } from './draft';
import { type JsonSchema, schemaAt, variantsOf } from './json-schema';
import { ListField } from './list-field';
import { below, isFields, type Path, stepsOf } from './paths';
import { YamlField } from './yaml-field';

const SUGGESTIONS_SHOWN = 100;
const HIDDEN_SECRET = '********';
const LONG_TEXT = /^(query|sql|preSql|postSql|ca|cert|key|privateKey|serviceAccountKey)$/;
const CODE = /^(filter|scope|expression|condition|pattern|cron|url|path)$/;

export interface FieldProps {
  path: Path;
  label?: string;
  description?: string;
  placeholder?: string;
  /** Offered while typing. Any other text is allowed too. */
  suggestions?: string[];
  /** The only values to pick from. */
  choices?: string[];
  wide?: boolean;
  required?: boolean;
  /** For a cell of a table, whose heading says what it is. */
  bare?: boolean;
}

/** The control that suits the schema at this path. What no control suits is edited as YAML. */
export function Field({
  path,
  suggestions,
  choices,
  wide,
  bare,
  required,
  placeholder,
  ...given
}: FieldProps): ReactNode {
  const form = useForm();
  const schema = schemaAt(form.schema, path);
  if (!schema) return null;
  const key = stepsOf(path).at(-1) ?? '';
  const value = form.get(path);
  const { label = labelOf(key), description = schema.description } = given;
  const isHidden = !form.readOnly && typeof value === 'string' && value.includes(HIDDEN_SECRET);
  const error = errorAt(form, path);
  const isLong = LONG_TEXT.test(key) && typeof (value ?? '') === 'string' && !suggestions;
  const shared = {
    ...(bare
      ? { 'aria-label': label, error: Boolean(error) }
      : {
          label,
          error: error && sentence(error),
          description: isHidden ? 'The secret is never shown. To save, enter it again' : description,
        }),
    placeholder,
    withAsterisk: required,
    readOnly: form.readOnly,
    className: `${wide || isLong ? 'wide' : ''} ${isLong || CODE.test(key) ? 'mono-input' : ''}`,
  };
  const set = (to: unknown): void =>
    form.set(path, to === '' || to === null || (Array.isArray(to) && to.length === 0) ? undefined : to);
  const variant = variantFor(schema, value);
  const options = choices ?? variant?.enum ?? (variant?.const === undefined ? undefined : [variant.const]);
  const picker = {
    placeholder: placeholder ?? 'Default',
    ...(choices && { searchable: true, limit: SUGGESTIONS_SHOWN, nothingFoundMessage: 'None' }),
  };

  if (variant?.type === 'boolean') {
    const data = [
      { value: 'true', label: 'Yes' },
      { value: 'false', label: 'No' },
    ];
    return (
      <Select
        {...shared}
        {...picker}
        data={withDefault(data, value)}
        value={value?.toString() ?? null}
        onChange={(to) => set(to && to === 'true')}
      />
    );
  }
  if (variant?.type === 'string' && options) {
    const data = [...new Set([...options, ...(value ? [String(value)] : [])])].map((option) => ({
      value: option,
      label: option,
    }));
    return (
      <Select
        {...shared}
        {...picker}
        data={choices ? data : withDefault(data, value)}
        allowDeselect={false}
        value={form.text(path) || null}
        onChange={set}
      />
    );
  }
  if (variant?.type === 'string' || (variant?.type === 'number' && takes(schema, 'string'))) {
    const text = String(value ?? '');
    const onChange = (to: string): void => set(takes(schema, 'number') && to === String(Number(to)) ? Number(to) : to);
    if (suggestions)
      return (
        <Autocomplete
          {...shared}
          data={[...new Set(suggestions)]}
          limit={SUGGESTIONS_SHOWN}
          value={text}
          onChange={onChange}
        />
      );
    const typed = { value: text, onChange: (event: { target: { value: string } }) => onChange(event.target.value) };
    // A one-line input would drop the line breaks.
    if (isLong || text.includes('\n')) return <Textarea {...shared} {...typed} autosize minRows={2} maxRows={16} />;
    if (schema.writeOnly) return <PasswordInput {...shared} {...typed} autoComplete="new-password" />;
    return <TextInput {...shared} {...typed} autoComplete="off" />;
  }
  if (variant?.type === 'integer' || variant?.type === 'number') {
    return (
      <NumberInput
        {...shared}
        hideControls
        allowDecimal={variant.type === 'number'}
        value={(value as number | undefined) ?? ''}
        onChange={(to) => set(to === '' ? to : Number(to))}
      />
    );
  }
  if (variant?.items?.type === 'string' && !/Sql$/.test(key)) {
    const list = { value: ((value ?? []) as unknown[]).map(String), onChange: set, limit: SUGGESTIONS_SHOWN };
    const only = choices ?? variant.items.enum;
    if (only) return <MultiSelect {...shared} {...list} data={only} searchable hidePickedOptions />;
    return (
      <TagsInput
        {...shared}
        {...list}
        placeholder={value ? undefined : (placeholder ?? 'Type, then press Enter')}
        splitChars={[]}
        data={[...new Set(suggestions)]}
      />
    );
  }
  if (variant?.items?.properties) {
    const noun = labelOf(key.replace(/s$/, ''));
    return (
      <ListField path={path} label={label} description={description} noun={noun}>
        {(item) => <FieldsOf path={item} />}
      </ListField>
    );
  }
  if (variant?.properties) return <FieldsOf path={path} prefix={label} />;
  return <YamlField path={path} label={label} description={description} />;
}

/** A field for each key of an object that has no place of its own, so that a new setting needs no work here. */
export function FieldsOf({
  path = '',
  prefix,
  keys,
  except = [],
}: {
  path?: Path;
  prefix?: string;
  keys?: string[];
  except?: string[];
}): ReactNode {
  const form = useForm();
  const schema = variantFor(schemaAt(form.schema, path) ?? {}, form.get(path));
  const known = Object.keys(schema?.properties ?? {});
  return (keys?.filter((key) => known.includes(key)) ?? known)
    .filter((key) => !except.includes(key))
    .map((key) => (
      <Field
        key={key}
        path={below(path, key)}
        label={prefix && `${prefix}: ${labelOf(key).replace(/^.(?![A-Z])/, (first) => first.toLowerCase())}`}
        required={path === '' && schema?.required?.includes(key)}
      />
    ));
}

function withDefault(data: { value: string; label: string }[], value: unknown): { value: string; label: string }[] {
  return value === undefined ? data : [{ value: '', label: 'Default' }, ...data];
}

function takes(schema: JsonSchema, type: string): boolean {
  return variantsOf(schema).some((variant) => variant.type === type);
}

/** Undefined for a value of a kind that the schema does not have, as the YAML may give it. */
function variantFor(schema: JsonSchema, value: unknown): JsonSchema | undefined {
  const variants = variantsOf(schema);
  if (value === undefined) return variants[0];
  if (value === null) return undefined;
  const type = Array.isArray(value) ? 'array' : typeof value;
  const fitting = variants.filter(
    (variant) => variant.type === type || (type === 'number' && variant.type === 'integer'),
  );
  const hasKeys = ({ properties = {} }: JsonSchema): boolean =>
    isFields(value) && Object.keys(value).every((key) => key in properties);
  return fitting.find(hasKeys) ?? fitting[0];
}

import { Autocomplete, type ComboboxItem, MultiSelect, Select, TagsInput, Textarea, TextInput } from '@mantine/core';
import { type ReactNode, use, useState } from 'react';
import { labelOf, sentence } from '../ui/format';
import { errorAt, useForm } from './draft';
import { defaultOf, matching, partsOf, withDefault } from './field-texts';
import { entryOf, schemaAt, takes, variantFor } from './json-schema';
import { ListField } from './list-field';
import { MapField } from './map-field';
import { NumberField } from './number-field';
import { OwnFields } from './own-fields';
import { below, type Path, stepsOf, valueAt } from './paths';
import { HIDDEN_SECRET, SecretField } from './secret-field';
import { Unfold } from './section';
import { YamlField } from './yaml-field';

const SUGGESTIONS_SHOWN = 100;
const FIELDS_UNFOLDED = 2;
const TAB = String.raw`\t`;
const LONG_TEXT = /^(query|sql|preSql|postSql|ca|cert|privateKey|serviceAccountKey)$/;
const WIDE = /^(url|path|connectionString)$/;
const CODE = /^(filter|scope|expression|condition|pattern|cron|url|path)$/;

export interface FieldProps {
  path: Path;
  label?: string;
  description?: string;
  placeholder?: string;
  /** Values to offer while the user types. Any other text is allowed too. */
  suggestions?: string[];
  /** The only values to pick from. */
  choices?: string[];
  wide?: boolean;
  required?: boolean;
  /** Hides the label and description, for a table cell whose column heading names the field. */
  bare?: boolean;
  /** Called after each change, so that the caller can make a dependent change. */
  onEdit?: (value: unknown) => void;
}

/** Renders the control that suits the schema at this path, or a YAML editor if none does. */
export function Field({ path, suggestions, choices, wide, bare, required, onEdit, ...given }: FieldProps): ReactNode {
  const form = useForm();
  const Own = use(OwnFields)(path, form.get(path));
  const schema = schemaAt(form.schema, path);
  if (!schema) return null;
  const key = stepsOf(path).at(-1) ?? '';
  const value = form.get(path);
  const { hint, byDefault } = partsOf(schema.description);
  const {
    label = schema.title ?? labelOf(key),
    description = schema['x-path'] ? [hint, 'A path on the server must be absolute'].filter(Boolean).join('. ') : hint,
    placeholder = byDefault ?? defaultOf(schema),
  } = given;
  const error = errorAt(form, path);
  const isLong = (LONG_TEXT.test(key) || path === 'tls.key') && typeof (value ?? '') === 'string' && !suggestions;
  const shared = {
    ...(bare
      ? { 'aria-label': label, error: Boolean(error) }
      : {
          label,
          error: error && sentence(error),
          description,
        }),
    placeholder: value === '' ? 'Empty text' : placeholder,
    'data-path': path,
    withAsterisk: required,
    readOnly: form.readOnly,
    className: `${form.readOnly ? 'locked' : ''} ${wide || isLong || WIDE.test(key) ? 'wide' : ''} ${isLong || CODE.test(key) ? 'mono-input' : ''}`,
  };
  if (Own && !suggestions) return <Own {...{ path, label, description, placeholder, wide, required, bare, onEdit }} />;
  const set = (to: unknown): void => {
    form.set(path, to === '' || to === null || (Array.isArray(to) && to.length === 0) ? undefined : to);
    onEdit?.(to);
  };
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
    // A tab can be neither seen nor typed in a field.
    if (key === 'delimiter') {
      const escaped = form.text(path).replaceAll('\t', TAB);
      return (
        <TextInput {...shared} value={escaped} onChange={(event) => set(event.target.value.replaceAll(TAB, '\t'))} />
      );
    }
    const text = String(value ?? '');
    const onChange = (to: string): void => set(takes(schema, 'number') && to === String(Number(to)) ? Number(to) : to);
    if (suggestions)
      return (
        <Autocomplete
          {...shared}
          data={[...new Set(suggestions)]}
          limit={SUGGESTIONS_SHOWN}
          filter={({ options: all, search, limit }) => matching(all as ComboboxItem[], search).slice(0, limit)}
          value={text}
          onChange={onChange}
        />
      );
    // Whether a header or a parameter is a secret depends on its name.
    const isSecret = schema.writeOnly || variant.writeOnly || [value, valueAt(form.base, path)].includes(HIDDEN_SECRET);
    if (isSecret) return <SecretField {...shared} path={path} isLong={isLong} onChange={set} />;
    const typed = { value: text, onChange: (event: { target: { value: string } }) => onChange(event.target.value) };
    // A one-line input would drop the line breaks.
    if (isLong || text.includes('\n')) return <Textarea {...shared} {...typed} autosize minRows={2} maxRows={16} />;
    return <TextInput {...shared} {...typed} autoComplete="off" />;
  }
  if (variant?.type === 'integer' || variant?.type === 'number') {
    return (
      <NumberField
        {...shared}
        isWhole={variant.type === 'integer'}
        value={value as number | undefined}
        onChange={set}
      />
    );
  }
  if (variant?.items && /^(string|integer|number)$/.test(String(variant.items.type)) && !/Sql$/.test(key)) {
    const hasNumbers = variant.items.type !== 'string';
    const itemOf = (text: string): string | number =>
      hasNumbers && text === String(Number(text)) ? Number(text) : text;
    const list = {
      value: ((value ?? []) as unknown[]).map(String),
      onChange: (to: string[]) => set(to.map(itemOf)),
      limit: SUGGESTIONS_SHOWN,
    };
    const only = choices ?? variant.items.enum;
    if (only) return <MultiSelect {...shared} {...list} data={only.map(String)} searchable hidePickedOptions />;
    return (
      <TagsInput
        {...shared}
        {...list}
        placeholder={value || form.readOnly ? undefined : (placeholder ?? 'Type, then press Enter')}
        splitChars={[]}
        allowDuplicates={hasNumbers}
        data={[...new Set(suggestions)]}
      />
    );
  }
  if (variant?.items?.properties) {
    const noun = variant.items.title ?? labelOf(key.replace(/s$/, ''));
    return (
      <ListField path={path} label={label} description={description} noun={noun}>
        {(item) => <ItemFields path={item} noun={noun} />}
      </ListField>
    );
  }
  const entry = variant && entryOf(variant);
  if (entry) {
    return (
      <MapField path={path} label={label} description={description}>
        {(at, name) =>
          entry.properties ? <ItemFields path={at} noun={name} isNamed /> : <Field path={at} label={name} wide />
        }
      </MapField>
    );
  }
  if (variant?.properties) {
    const isLarge = !required && Object.keys(variant.properties).length > FIELDS_UNFOLDED;
    return <FieldsOf path={path} prefix={label} more={isLarge ? `${label} settings` : undefined} />;
  }
  return (
    <YamlField
      path={path}
      label={label}
      description={description}
      example={variant?.type === 'object' ? 'name: value' : ''}
    />
  );
}

interface ItemFieldsProps {
  path: Path;
  noun: string;
  /** The optional settings that are not folded away. */
  usual?: string[];
  /** Puts the noun before each label, for an item that has no heading. */
  isNamed?: boolean;
}

/** The fields of one object in a list, with the required ones first. */
export function ItemFields({ path, noun, usual = [], isNamed }: ItemFieldsProps): ReactNode {
  const { required = [], properties = {} } = schemaAt(useForm().schema, path) ?? {};
  const first = [...required, ...usual];
  const hasMany = Object.keys(properties).length - first.length > FIELDS_UNFOLDED;
  const shared = { path, prefix: isNamed ? noun : undefined, isGiven: true };
  return (
    <>
      <FieldsOf {...shared} keys={first} />
      <FieldsOf {...shared} except={first} more={hasMany ? `More ${noun.toLowerCase()} settings` : undefined} />
    </>
  );
}

interface FieldsOfProps {
  path?: Path;
  /** Text to put before each label. */
  prefix?: string;
  keys?: string[];
  except?: string[];
  /** The label of a button behind which the unused fields are folded. Without it, all fields are shown. */
  more?: string;
  /** Marks the required fields even while the object is empty. */
  isGiven?: boolean;
}

/**
 * Renders a field for each key in an object's schema, so that a new setting appears without a change to the console.
 */
export function FieldsOf({ path = '', prefix, keys, except = [], more, isGiven }: FieldsOfProps): ReactNode {
  const form = useForm();
  const schema = variantFor(schemaAt(form.schema, path) ?? {}, form.get(path));
  const typeKey = schema?.['x-type-key'] ?? 'type';
  const known = Object.entries(schema?.properties ?? {}).flatMap(([key, { 'x-for-types': types }]) =>
    !types || types.includes(form.text(below(path, typeKey))) || form.get(below(path, key)) !== undefined ? key : [],
  );
  const shown = (keys?.filter((key) => known.includes(key)) ?? known).filter((key) => !except.includes(key));
  const inUse = shown.filter((key) => (form.get(below(path, key)) ?? errorAt(form, below(path, key))) !== undefined);
  // The pinned fields change only when the button is pressed, so that no field moves while it is being edited.
  const [{ isOpen, pinned }, setFold] = useState({ isOpen: false, pinned: inUse });
  // The settings of another type would be refused, so they are set aside until that type is chosen again.
  const switchType = (to: unknown): void => {
    for (const [key, { 'x-for-types': types }] of Object.entries(schema?.properties ?? {})) {
      const at = below(path, key);
      if (!types) continue;
      if (form.get(at) !== undefined) form.setAside.set(at, form.get(at));
      else if (form.setAside.has(at) && types.includes(String(to))) form.set(at, form.setAside.get(at));
      if (types.includes(String(to))) form.setAside.delete(at);
      else form.set(at, undefined);
    }
  };
  const marksRequired = path === '' || isGiven || (prefix !== undefined && form.get(path) !== undefined);
  const field = (key: string): ReactNode => (
    <Field
      key={key}
      path={below(path, key)}
      label={
        prefix &&
        `${prefix}: ${(schema?.properties?.[key]?.title ?? labelOf(key)).replace(/^.(?![A-Z])/, (first) => first.toLowerCase())}`
      }
      required={marksRequired && schema?.required?.includes(key)}
      onEdit={key === typeKey ? switchType : undefined}
    />
  );
  if (more === undefined) return shown.map(field);
  const first = shown.filter((key) => pinned.includes(key) || (!isOpen && inUse.includes(key)));
  const rest = shown.filter((key) => !first.includes(key));
  return (
    <>
      {first.map(field)}
      {rest.length > 0 && (
        <Unfold label={more} isOpen={isOpen} onClick={() => setFold({ isOpen: !isOpen, pinned: inUse })} />
      )}
      {isOpen && rest.map(field)}
    </>
  );
}

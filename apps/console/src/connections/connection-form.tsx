import type { ReactNode } from 'react';
import { useForm } from '../forms/draft';
import { Field, FieldsOf, ItemFields } from '../forms/field';
import { ListField } from '../forms/list-field';
import { Section } from '../forms/section';
import { Panel } from '../ui/page';
import { ResourcePreview } from './resource-preview';

const GENERAL = ['name', 'type', 'locked', 'usage', 'description', 'tags'];
/** For a connection type with many settings, only these and the required ones are shown at first. */
const USUAL = [
  'url',
  'host',
  'port',
  'database',
  'account',
  'user',
  'password',
  'auth',
  'format',
  'clientId',
  'clientSecret',
  'refreshToken',
  'serviceAccountKey',
];
const FEW_SETTINGS = 12;
const REMOTE_FILES = [
  'endpoint',
  'region',
  'accessKeyId',
  'secretAccessKey',
  'sessionToken',
  'user',
  'password',
  'privateKey',
  'passphrase',
  'hostKey',
];

export function ConnectionForm({ isNew }: { isNew: boolean }): ReactNode {
  const { schema, text } = useForm();
  const hasResources = text('type') === 'rest';
  const placed = hasResources ? [...GENERAL, 'resources'] : GENERAL;
  const own = Object.keys(schema.properties ?? {}).filter((key) => !placed.includes(key));
  const remote = schema['x-kind'] === 'files' ? REMOTE_FILES.filter((key) => own.includes(key)) : [];
  const isUsual = (key: string): boolean =>
    schema.required?.includes(key) ||
    Boolean(schema.properties?.[key]?.writeOnly && own.length <= FEW_SETTINGS) ||
    USUAL.includes(key) ||
    (own.length <= FEW_SETTINGS && !own.includes('url'));
  const [usual, rare] = [true, false].map((wanted) =>
    own.filter((key) => !remote.includes(key) && isUsual(key) === wanted),
  );
  return (
    <Panel>
      <Section title="General" about="Usage keeps a source from being written to by mistake.">
        {isNew && <Field path="name" required />}
        <Field path="usage" placeholder="Default: both" />
        <FieldsOf keys={['description', 'tags']} />
      </Section>
      <Section
        title="Settings"
        about="Secrets are stored encrypted, and never shown again. A change of the address or the login needs them anew."
      >
        <FieldsOf keys={usual} />
        <FieldsOf more="Access to S3, SFTP or FTP" keys={remote} />
        <FieldsOf more="More settings" keys={rare} />
      </Section>
      {hasResources && (
        <Section title="Resources" about="Each is read as a table. What one does not set is the connection's.">
          <ListField path="resources" noun="Resource">
            {(path, index) => (
              <>
                <ItemFields path={path} noun="Resource" usual={['path', 'records']} />
                <ResourcePreview index={index} />
              </>
            )}
          </ListField>
        </Section>
      )}
    </Panel>
  );
}

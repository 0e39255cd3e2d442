import { Group, SimpleGrid, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api, bodyOf, toSave } from '../api/client';
import type { Connection } from '../api/types';
import { useDraft } from '../forms/draft';
import { Editor, requireName } from '../forms/editor';
import { type JsonSchema, useSchemas, variantsOf } from '../forms/json-schema';
import { Page } from '../ui/page';
import { Loaded } from '../ui/states';
import { useParam } from '../ui/use-param';
import { ConnectionForm } from './connection-form';
import { schemaOfType, useKinds } from './connection-kinds';
import { TestButton } from './test-button';

export function NewConnectionPage(): ReactNode {
  const schemas = useSchemas();
  const [type = ''] = useParam('type');
  const schema = schemas.data && schemaOfType(schemas.data.connection, type);
  if (schema) return <NewConnection key={type} type={type} schema={schema} />;
  return (
    <Page
      title="New connection"
      about="What do you want to connect to?"
      parent={{ label: 'Connections', to: '/connections' }}
    >
      <Loaded query={schemas}>
        {({ connection }) => (
          <SimpleGrid cols={{ base: 1, xs: 2, md: 3, xl: 4 }}>
            {variantsOf(connection).map(({ properties }) => (
              <TypeCard key={properties?.type?.const} type={properties?.type?.const ?? ''} />
            ))}
          </SimpleGrid>
        )}
      </Loaded>
    </Page>
  );
}

function TypeCard({ type }: { type: string }): ReactNode {
  const kindOf = useKinds();
  const { label, about, icon: Icon } = kindOf(type);
  return (
    <Link to={`?type=${type}`} className="panel card-link">
      <Group p="md" wrap="nowrap">
        <div className="icon-tile" data-tone="busy" data-large>
          <Icon size={24} />
        </div>
        <div>
          <Text fw={600}>{label}</Text>
          <Text size="xs" c="dimmed">
            {about}
          </Text>
        </div>
      </Group>
    </Link>
  );
}

function NewConnection({ type, schema }: { type: string; schema: JsonSchema }): ReactNode {
  const kindOf = useKinds();
  const draft = useDraft({ type });
  const name = draft.text('name');
  return (
    <Page
      title={`New connection: ${kindOf(type).label}`}
      parent={{ label: 'Types of connection', to: '/new/connection' }}
    >
      <Editor
        kind="connection"
        draft={draft}
        schema={schema}
        isNew
        save={(value) =>
          bodyOf(
            api.PUT('/api/v1/connections/{name}', { ...toSave(requireName(name), true), body: value as Connection }),
          )
        }
        actions={<TestButton subject={draft.value} schema={schema} />}
      >
        <ConnectionForm isNew />
      </Editor>
    </Page>
  );
}

import type { ReactNode } from 'react';
import { api, ApiError, bodyOf, byName, toSave, useApi } from '../api/client';
import type { Mapping } from '../api/types';
import { useDraft } from '../forms/draft';
import { Editor, requireName } from '../forms/editor';
import type { JsonSchema } from '../forms/json-schema';
import { type Fields, textIn } from '../forms/paths';
import { Stored } from '../forms/stored';
import { Page } from '../ui/page';
import { useParam } from '../ui/use-param';
import { MAPPINGS } from './mapping-page';
import { MappingTabs } from './mapping-tabs';
import { useDraftCheck } from './use-drafts';

const BLANK: Fields = {};

export function NewMappingPage(): ReactNode {
  const [copied = ''] = useParam('copy');
  const original = useApi('get', '/api/v1/mappings/{name}', byName(copied), { enabled: copied !== '' });
  const start = copied ? original.data && { ...original.data, name: `${copied} copy` } : BLANK;
  const title = copied ? `Copy of ${copied}` : 'New mapping';
  return (
    <Stored<Fields> name={title} parent={MAPPINGS} query={{ ...original, data: start }}>
      {(first, schemas) => <NewMapping title={title} first={first} schema={schemas.mapping} />}
    </Stored>
  );
}

function NewMapping({ title, first, schema }: { title: string; first: Fields; schema: JsonSchema }): ReactNode {
  const draft = useDraft(first);
  const check = useDraftCheck(draft.value, true);
  return (
    <Page title={title} parent={MAPPINGS}>
      {/* Until source and target are there, all that the server can say is that they are not. */}
      <Editor kind="mapping" isNew draft={draft} schema={schema} errors={check.name ? check.errors : []} save={create}>
        <MappingTabs naming={{ automatic: check.name }} />
      </Editor>
    </Page>
  );
}

async function create(body: Fields): Promise<{ name?: string }> {
  // The server is asked again, because the automatic name on screen lags behind the typing.
  const { name: automatic, errors } = await bodyOf(api.POST('/api/v1/drafts/mapping', { body }));
  if (errors.length > 0) throw new ApiError(400, { errors });
  const name = requireName(textIn(body, 'name') ?? automatic ?? '');
  return bodyOf(api.PUT('/api/v1/mappings/{name}', { ...toSave(name, true), body: body as Mapping }));
}

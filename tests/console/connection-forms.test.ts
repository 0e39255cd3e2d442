import { describe, expect, onTestFinished, test } from 'vitest';
import { createBucket, createMysql, THOROUGH } from '#testing';
import { pluginFolder } from '../plugins/plugin-folder.js';
import { connectDatabase } from '../support/served-api.js';
import { API_KEY, LocalMailchimp } from '../support/web/local-mailchimp.js';
import { LocalRest } from '../support/web/local-rest.js';
import { HAS_NO_BROWSER, serveConsole } from './served-console.js';

const PLUGIN = `
  import { defineConnector, secret, z } from 'millrace/connector';
  const shelf = z.strictObject({ label: z.string(), depth: z.int().default(3) }).meta({ id: 'Shelf', title: 'Shelf' });
  export default defineConnector({
    type: 'depot',
    settings: z.object({
      login: z.discriminatedUnion('method', [
        z.strictObject({ method: z.literal('pin'), pin: secret(z.string()) }),
        z.strictObject({ method: z.literal('badge'), holder: z.string(), badge: secret(z.string()) }),
      ]),
      region: z.union([z.literal('eu'), z.literal('us')]).nullish(),
      shelves: z.array(shelf),
      aisles: z.array(z.int()).optional(),
      labels: z.record(z.string(), z.string()).optional(),
    }),
    source: {
      identify: () => 'depot',
      tables: ({ login }) => ({ [login.badge]: { columns: { id: 'integer' }, rows: () => [] } }),
    },
  });`;

const folder = await pluginFolder({ 'depot.mjs': PLUGIN });

describe.skipIf(HAS_NO_BROWSER)('the forms of connections', () => {
  const served = serveConsole({ env: { MILLRACE_PLUGINS: `${folder}/depot.mjs` } });

  async function unfoldAll(): Promise<void> {
    const folded = served.ui.page.getByRole('button', { expanded: false, name: /settings$|^Access/ });
    while ((await folded.count()) > 0) await folded.first().dispatchEvent('click');
  }

  test.runIf(THOROUGH)(
    'every setting of every type has a control, and every secret is hidden as it is typed',
    async () => {
      const { api, ui } = served;
      const { connection } = await api.ok('GET', '/schemas');
      for (const { properties } of connection.oneOf) {
        const type = properties.type.const;
        if (type === 'depot') continue;
        await ui.page.goto(`/new/connection?type=${type}`);
        await ui.field('Name').waitFor();
        await unfoldAll();
        const controls = Object.fromEntries(
          await ui.page
            .locator('[data-path]')
            .evaluateAll((all) => all.map((one) => [one.dataset.path, (one as HTMLInputElement).type])),
        );
        const check = (path: string, schema): void => {
          if (schema['x-for-types'] || ['type', 'locked'].includes(path)) return;
          if (!schema.properties)
            expect(controls[path], `${type} ${path}`).toMatch(schema.writeOnly ? /^(password|textarea)$/ : /./);
          for (const [key, inner] of Object.entries(schema.properties ?? {})) check(`${path}.${key}`, inner);
        };
        const isList = ({ items, additionalProperties }) => items?.properties ?? additionalProperties;
        for (const [key, schema] of Object.entries<never>(properties)) if (!isList(schema)) check(key, schema);
        expect(await ui.page.locator('.cm-editor').count(), type).toBe(0);
        if (type === 'sqlserver') await ui.photograph(type);
      }
      ui.expectNoFaults();
    },
  );

  test("a plugin's unions, lists and secrets have a form", async () => {
    const { api, ui } = served;
    await ui.page.goto('/new/connection?type=depot');
    await ui.field('Name').fill('depot');
    await ui.pick('Login: method', 'pin');
    await ui.field('Login: pin').fill('1234');
    await ui.pick('Login: method', 'badge');
    await ui.field('Login: holder').fill('ada');
    await ui.field('Login: badge').fill('gold');
    expect(await ui.field('Login: badge').getAttribute('type')).toBe('password');
    expect(await ui.pick('Region', 'us')).toEqual(['eu', 'us']);
    await ui.press('Add shelf');
    await ui.field('Label').fill('top');
    expect(await ui.field('Depth').getAttribute('placeholder')).toBe('Default: 3');
    for (const aisle of ['7', '7']) await ui.field('Aisles').pressSequentially(`${aisle}\n`);
    await ui.field('Name to add to Labels').pressSequentially('cost.centre\n');
    await ui.field('cost.centre').fill('42');
    await ui.expectAccessible();
    await ui.photograph('plugin');
    await ui.press('Create connection');
    await ui.role('heading', 'depot').waitFor();
    await ui.field('Description').fill('kept');
    await ui.save();

    expect(await api.ok('GET', '/connections/depot')).toMatchObject({
      login: { method: 'badge', holder: 'ada', badge: '********' },
      region: 'us',
      shelves: [{ label: 'top', depth: 3 }],
      aisles: [7, 7],
      labels: { 'cost.centre': '42' },
    });
    expect((await api.ok('GET', '/connections/depot/tables')).items).toMatchObject([{ name: 'gold' }]);
    ui.expectNoFaults();
  });

  test('a resource shows its first page while it is edited, with the stored token', async () => {
    const { api, ui } = served;
    const service = await new LocalRest(({ path }) => ({
      headers: { link: '<?page=2>; rel="next"' },
      body: { data: [{ from: `answer of ${path}` }] },
    })).start();
    const settings = {
      auth: { type: 'bearer', token: 't0ken' },
      paging: { type: 'page', start: 1, size: 5 },
      resources: [{ name: 'tickets', records: 'data' }],
    };
    await api.ok('PUT', '/connections/api', { ...service.connection, ...settings });
    await ui.page.goto('/connections/api');
    const resource = ui.role('group', 'Resource 1');
    await ui.press('Add resource');
    await ui.press('Live preview', resource);
    await ui.sees('answer of /tickets');
    await ui.field('Path', resource).pressSequentially('v2/users');
    await ui.sees('answer of /v2/users');
    await ui.expectAccessible();
    await ui.photograph('rest');
    expect(new Set(service.calls.map(({ headers, query }) => `${headers.authorization} ${query}`))).toEqual(
      new Set(['Bearer t0ken per_page=5&page=1']),
    );

    await ui.field('URL').press('x');
    await ui.role('group', 'First page of tickets').waitFor({ state: 'detached' });
    await ui.press('Discard');
    ui.expectNoFaults();
  });

  test('MySQL, S3 and a web service are connected, browsed and loaded from', async () => {
    const { api, ui } = served;
    const { database } = await connectDatabase(api, 'warehouse');
    const [mysql, bucket, mailchimp] = [await createMysql(), await createBucket(), await new LocalMailchimp().start()];
    onTestFinished(async () => void (await Promise.all([mysql.drop(), bucket.drop()])));
    await mysql.rows("CREATE TABLE people (id int PRIMARY KEY, name text); INSERT INTO people VALUES (1, 'in MySQL')");
    await bucket.put('parts.csv', 'id,name\n1,in S3\n');
    mailchimp.data.lists = [{ id: 'a', name: 'in Mailchimp' }];
    const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION, AWS_ENDPOINT_URL } = bucket.env;
    const s3 = { Path: bucket.url, Endpoint: AWS_ENDPOINT_URL, Region: AWS_REGION, 'Access key ID': AWS_ACCESS_KEY_ID };
    const sources = [
      ['mysql', 'people', 'in MySQL', { URL: mysql.url }],
      ['file', 'parts', 'in S3', { ...s3, 'Secret access key': AWS_SECRET_ACCESS_KEY }],
      ['mailchimp', 'lists', 'in Mailchimp', { 'API key': API_KEY, Endpoint: mailchimp.url }],
    ] as const;

    for (const [type, table, value, fields] of sources) {
      await ui.page.goto(`/new/connection?type=${type}`);
      await ui.field('Name').fill(type);
      if (type === 'file') await ui.press('Access to S3, SFTP or FTP');
      for (const [label, text] of Object.entries(fields)) await ui.field(label).fill(text);
      await ui.press('Create connection');
      await ui.role('heading', type).waitFor();
      await ui.field('Description').fill('edited');
      await ui.press('Test');
      await ui.sees('The connection works');
      await ui.save();
      await ui.openTab('Tables');
      await ui.press(table);
      await ui.sees(value);
      await ui.page.goto(`/generate?source=${type}&target=warehouse`);
      await ui.role('checkbox', table).check();
      await ui.press('Propose mappings');
      await ui.press('Create 1 mapping');
      await ui.press('Run 1 mapping');
      await ui.role('heading', 'Runs').waitFor();
      await ui.follow(table);
      await ui.runEnds('Succeeded');
      expect(await database.rows(`SELECT name FROM ${table}`)).toEqual([[value]]);
    }
    ui.expectNoFaults();
  });
});

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { diagnose } from '#conformance/doctor';
import { loadProject } from '#project';
import { freePort, millrace, tempFolder, THOROUGH } from '#testing';
import { DATABASES } from '../support/databases.js';
import { findingsOf, NO_FAILURES } from '../support/doctor.js';
import { Route } from '../support/route.js';

const TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1";

test("a sound server passes every check, and keeps the schema's own tables and state", async () => {
  const route = await Route.between('duckdb', 'postgres');
  await route.source.sql('CREATE TABLE t AS SELECT 1 AS id');
  await route.run();
  const contents = () => Promise.all([TABLES, 'TABLE _millrace_state ORDER BY 2', 'TABLE t'].map(route.target.sql));
  const before = await contents();
  const { passed, ...others } = await findingsOf(route.target.connection, 'public');
  expect(others).toEqual(NO_FAILURES);
  expect(passed).toEqual(expect.arrayContaining(['loads by scd2', 'has the settings and grants for cdc']));
  expect(await contents()).toEqual(before);
});

test.runIf(THOROUGH)(
  'a server that changes values is found out, with the type, and nothing is left behind',
  async () => {
    const database = await DATABASES.postgres();
    await database.sql(`
    CREATE FUNCTION trimmed() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.a_text := trim(NEW.a_text); RETURN NEW; END';
    CREATE FUNCTION meddle() RETURNS event_trigger LANGUAGE plpgsql AS $$ DECLARE name text; BEGIN
      FOR name IN SELECT relname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relname LIKE 'millrace_doctor%' AND attname = 'a_text' AND NOT relhastriggers
      LOOP EXECUTE format('CREATE TRIGGER t BEFORE INSERT ON %I FOR EACH ROW EXECUTE FUNCTION trimmed()', name); END LOOP;
    END $$;
    CREATE EVENT TRIGGER meddle ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE') EXECUTE FUNCTION meddle()`);
    const { failed } = await findingsOf(database.connection, 'public', { untilFailure: true });
    expect(failed).toEqual([
      expect.stringMatching(/^loads every value.*: text: [^\n]*"padded" instead of " padded "[^\n]*$/),
    ]);
    expect(await database.sql(TABLES)).toEqual([]);
  },
);

test.runIf(THOROUGH).each(['duckdb', 'sqlite'])('a file of %s that is yet to be made passes', async (type) => {
  expect((await findingsOf({ type, path: join(await tempFolder(), 'new') }, 'main')).failed).toEqual([]);
});

test("a source's outage is listed under the source, and names its mapping once", async () => {
  const { connection: db, sql } = await DATABASES.postgres();
  await sql('CREATE TABLE t (id int)');
  const down = { type: 'postgres', url: `postgres://u:p@127.0.0.1:${await freePort()}/db` };
  const mappingOf = (name, connection, table) => ({
    name,
    source: { connection, table },
    target: { connection: 'db', table: name },
  });
  const mappings = [mappingOf('far', 'down', 't'), mappingOf('near', 'db', 'absent')].reverse();
  const project = await loadProject({ connections: { db, down }, mappings });
  const findings = [];
  for (const name of ['db', 'down'])
    for await (const finding of diagnose(project, name, { cancel: new AbortController().signal }))
      if (finding.status !== 'ok' && finding.check !== 'loads') findings.push(Object.values(finding).join(' | '));
  expect(findings).toEqual([
    expect.stringMatching(/^db \| has what the mapping "near" needs \| failed \| (?!.*near).*absent/),
    'db | has what the mapping "far" needs | note | not fully tried, since its source has a problem',
    expect.stringMatching(/^down \| logs in \| failed/),
  ]);
});

test('the command names what is missing, shows no secret, and writes nothing without a schema', async () => {
  const { url, sql } = await DATABASES.postgres();
  const wrong = Object.assign(new URL(url), { password: 'not-the-password' }).href;
  const file = join(await tempFolder(), 'millrace.json');
  const connections = { db: { type: 'postgres', url }, wrong: { type: 'postgres', url: wrong } };
  const mapping = {
    name: 'm',
    source: { connection: 'db', table: 'absent' },
    target: { connection: 'db', table: 't' },
  };
  await writeFile(file, JSON.stringify({ connections, mappings: [mapping] }));
  const { code, stdout } = await millrace(['doctor', file]);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /✓ logs in: PostgreSQL \d+.*✗ has what the mapping "m" needs.*absent.*✗ logs in.*2 checks failed/s,
  );
  for (const secret of ['not-the-password', new URL(url).password]) expect(stdout).not.toContain(secret);
  expect(await sql(TABLES)).toEqual([]);
});

test('the rights that a target lacks are named, and no table is made that could not be dropped', async () => {
  const [{ connection: from, sql }, mysql] = [await DATABASES.postgres(), await DATABASES.mysql()];
  await sql('CREATE TABLE t (id int)');
  const url = new URL(mysql.url);
  const database = (url.username = url.password = url.pathname.slice(1));
  await mysql.sql(`CREATE USER ${database} IDENTIFIED BY '${database}'`);
  onTestFinished(async () => void (await mysql.sql(`DROP USER ${database}`)));
  await mysql.sql(`GRANT SELECT, INSERT, CREATE ON ${database}.* TO ${database}`);
  const project = await loadProject({
    connections: { from, to: { ...mysql.connection, url: url.href } },
    mappings: [{ name: 'm', source: { connection: 'from', table: 't' }, target: { connection: 'to' } }],
  });
  const failures = async () => {
    const findings = diagnose(project, 'to', { schema: database, cancel: new AbortController().signal });
    return (await Readable.from(findings).toArray()).flatMap(({ status, detail }) =>
      status === 'failed' ? detail : [],
    );
  };
  expect(await failures()).toEqual(Array(2).fill(expect.stringMatching(/connection "to": .*granted UPDATE, DELETE/)));
  await mysql.sql(`GRANT UPDATE, DELETE ON ${database}.* TO ${database}`);
  expect(await failures()).toEqual([expect.stringContaining('DROP command denied')]);
  expect(await mysql.sql('SHOW TABLES')).toEqual([]);
});

import { previewRun } from '#engine';
import { findSettings, hideSecrets, mapSettings, messageOf, SECRET_NAME, secretsInSetting, showPath } from '#model';
import { sampleRow } from './sample-rows.js';
import { TESTED, type Workbench } from './workbench.js';

/** A shorter secret may turn up in an ordinary text by chance. */
const SHORTEST_SECRET = 6;

export const SECRET_CHECKS = {
  'marks its secrets in its settings'(bench: Workbench): Promise<void> {
    const { connector, config, fixture } = bench;
    const shown = hideSecrets(connector.settings, config);
    const unmarked = findSettings(connector.settings, shown, (text, { writeOnly }, path) => {
      const url = URL.parse(text);
      const isNamedSo = SECRET_NAME.test(String(path.at(-1))) && !writeOnly && !url?.host;
      const hasPassword = /[^*]/.test(url?.password ?? '');
      return isNamedSo || hasPassword || (fixture.secrets ?? []).some((secret) => text.includes(secret));
    });
    if (unmarked.length === 0) return Promise.resolve();
    const names = unmarked.map(showPath).join(', ');
    return Promise.reject(new Error(`the API would show ${names}; mark each with secret() or withSecretsIn()`));
  },

  async 'keeps its secrets out of plans, results, state and errors'(bench: Workbench): Promise<void> {
    const { connector, config, fixture } = bench;
    const secrets = [...(fixture.secrets ?? [])];
    // Each wrong secret holds the right one, so that one search finds either.
    const wrong = mapSettings(connector.settings, config, (text, annotations) => {
      const own = secretsInSetting(text, annotations);
      secrets.push(...own);
      return own.reduce((changed, secret) => changed.replace(secret, () => `${secret}x`), text);
    });
    const shown: Record<string, unknown> = {
      'the error of a refused login': await bench.connections(wrong).test(TESTED).catch(messageOf),
    };
    if (connector.source && fixture.store) {
      await fixture.store([sampleRow(fixture, 0)]);
      const [connections, mapping] = [bench.connections(), bench.mapping({})];
      shown["the table's description, which the target keeps"] = await connections.withSource(TESTED, (source) =>
        source.describe(mapping.source),
      );
      shown['the plan'] = await previewRun({ mapping }, connections);
      shown["a run's result"] = await bench.run();
    }
    if (connector.target && fixture.target) {
      shown["the target's identity"] = await bench
        .connections()
        .withTarget(TESTED, (target) => target.identify(), 'read');
    }
    const encodings = secrets.filter(({ length }) => length >= SHORTEST_SECRET).flatMap(encodingsOf);
    const leaks = Object.keys(shown).filter((place) =>
      encodings.some((encoding) => JSON.stringify(shown[place] ?? '').includes(encoding)),
    );
    if (leaks.length > 0) throw new Error(`a secret shows in ${leaks.join(', and in ')}`);
  },
};

/** Returns the encodings in which a secret may leak. Inside a longer Base64 text it has one of three, by its offset. */
function encodingsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const inBase64 = [0, 1, 2].map((skipped) =>
    bytes.subarray(skipped, bytes.length - ((bytes.length - skipped) % 3)).toString('base64'),
  );
  return [JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret), ...inBase64];
}

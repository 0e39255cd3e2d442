import axe from 'axe-core';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { expect } from 'vitest';

const QUIET_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** No page lives long enough to win back the time that optimising its scripts takes. */
const SHORT_LIVED = '--js-flags=--max-opt=1';

/** One tab on the console, which notes every error, and lets no request leave for another origin. */
export class ConsolePage {
  private readonly faults: string[] = [];
  private readonly refusals: string[] = [];

  private constructor(
    private readonly browser: Browser,
    readonly page: Page,
    origin: string,
  ) {
    page.setDefaultTimeout(60_000);
    page.on('pageerror', (error) => this.faults.push(error.message));
    page.on('console', (message) => {
      // Chromium logs each reply that is a problem, and those are noted below.
      const isOfReply = message.text().startsWith('Failed to load resource: the server responded');
      if (message.type() === 'error' && !isOfReply) this.faults.push(message.text());
    });
    page.on('request', (request) => new URL(request.url()).origin === origin || this.faults.push(request.url()));
    page.on('response', (response) => {
      if (response.status() >= 400) this.refusals.push(`${response.status()} ${new URL(response.url()).pathname}`);
    });
  }

  /** With a token, the tab is signed in from its first page on. */
  static async open(executablePath: string, origin: string, token?: string): Promise<ConsolePage> {
    const args = [...QUIET_FLAGS, SHORT_LIVED, '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
    const browser = await chromium.launch({ executablePath, args });
    const page = await browser.newPage({
      baseURL: origin,
      reducedMotion: 'reduce',
      storageState: {
        cookies: [],
        origins: token ? [{ origin, localStorage: [{ name: 'millrace-token', value: token }] }] : [],
      },
      viewport: { width: 1280, height: 900 },
    });
    return new ConsolePage(browser, page, origin);
  }

  role(role: Parameters<Page['getByRole']>[0], name: string | RegExp, within: Page | Locator = this.page): Locator {
    return within.getByRole(role, { name, exact: true });
  }

  press(name: string | RegExp, within?: Locator): Promise<void> {
    return this.role('button', name, within).click();
  }

  follow(name: string | RegExp, within: Locator = this.page.getByRole('main')): Promise<void> {
    return this.role('link', name, within).first().click();
  }

  async visit(section: string): Promise<void> {
    await this.follow(section, this.page.getByRole('navigation'));
    await this.page.getByRole('heading', { level: 1, name: section }).waitFor();
  }

  openTab(name: string): Promise<void> {
    return this.role('tab', name).click();
  }

  /** The input with this label, with or without the mark of a required one. */
  field(label: string, within: Page | Locator = this.page): Locator {
    return within
      .getByLabel(new RegExp(`^${label}( \\*)?$`))
      .and(this.page.locator('input:not([type=radio]), textarea, .sql-input .cm-content'));
  }

  /** Gives all the options that there were. */
  async pick(label: string, option: string | RegExp, within?: Locator): Promise<string[]> {
    // A list closes when a scroll takes its field out of view, so the list is given room below the field.
    await this.field(label, within).evaluate((field) => field.scrollIntoView({ block: 'center' }));
    await this.field(label, within).click();
    await this.role('option', option).waitFor();
    const offered = await this.page.getByRole('option').allInnerTexts();
    await this.role('option', option).dispatchEvent('click');
    return offered.map((text) => text.split('\n')[0]);
  }

  sees(text: string | RegExp, within: Page | Locator = this.page): Promise<void> {
    return within.getByText(text).filter({ visible: true }).first().waitFor();
  }

  async signIn(token: string): Promise<void> {
    await this.field('API token').fill(token);
    await this.page.keyboard.press('Enter');
  }

  /** Saves the draft of the open editor, and waits until that is done. */
  async save(): Promise<void> {
    await this.press('Save');
    await this.saved();
  }

  async saved(): Promise<void> {
    await this.role('region', 'Changes').waitFor({ state: 'detached' });
  }

  /** Waits until the page of a run shows this status. */
  runEnds(status: string): Promise<void> {
    return this.sees(status, this.role('status', 'Status'));
  }

  /** With SCREENSHOTS set to a folder, saves pictures of the page there: wide and narrow, light and dark. */
  async photograph(name: string): Promise<void> {
    const folder = process.env.SCREENSHOTS;
    if (!folder) return;
    for (const width of [375, 1280]) {
      await this.page.setViewportSize({ width, height: 900 });
      for (const colorScheme of ['dark', 'light'] as const) {
        await this.page.emulateMedia({ colorScheme });
        const path = `${folder}/${name}-${width}-${colorScheme}.png`;
        await this.page.screenshot({ path, fullPage: true, animations: 'disabled' });
      }
    }
  }

  async expectAccessible(): Promise<void> {
    // A colour that is still fading in would count as too faint.
    await this.page.waitForFunction(() =>
      document
        .getAnimations()
        .every(({ playState, effect }) => playState !== 'running' || effect.getTiming().iterations === Infinity),
    );
    if (!(await this.page.evaluate(() => 'axe' in globalThis))) await this.page.evaluate(axe.source);
    const { violations } = await this.page.evaluate(() =>
      globalThis.axe.run({ exclude: '.mantine-Notifications-root' }, { resultTypes: ['violations'] }),
    );
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    expect(
      serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
      this.page.url(),
    ).toEqual([]);
  }

  /** Since the last call. `refusals` are the replies that were meant to be problems. */
  expectNoFaults(...refusals: string[]): void {
    expect(this.faults.splice(0)).toEqual([]);
    expect(this.refusals.splice(0)).toEqual(refusals);
  }

  /** Excuses refusals that may or may not have come, as when a page polls for what has just been renamed. */
  excuse(refusal: RegExp): void {
    this.refusals.push(...this.refusals.splice(0).filter((one) => !refusal.test(one)));
  }

  close(): Promise<void> {
    return this.browser.close();
  }
}

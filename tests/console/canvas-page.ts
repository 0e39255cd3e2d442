import type { Locator } from 'playwright-core';
import { expect } from 'vitest';
import type { ConsolePage } from './console-page.js';

/** The canvas of the mapping that a tab has open. */
export class CanvasPage {
  constructor(private readonly ui: ConsolePage) {}

  get details(): Locator {
    return this.ui.role('region', 'Details');
  }

  node(name: string | RegExp): Locator {
    return this.ui.role('group', name, this.ui.page.locator('.canvas-drawing'));
  }

  head(node: string | RegExp): Locator {
    return this.node(node).locator('.node-head');
  }

  column(node: string, name: string): Locator {
    return this.node(node)
      .getByRole('button')
      .filter({ has: this.ui.page.locator('.row-name').and(this.ui.page.getByText(name, { exact: true })) });
  }

  tool(name: string): Promise<void> {
    return this.ui.press(name, this.ui.role('group', 'Tools'));
  }

  /** Drops a table of the list into the left or the right part of the drawing. */
  async dragIn(table: string, role: 'source' | 'target'): Promise<void> {
    const drawing = this.ui.page.locator('.canvas-drawing');
    const item = this.ui.role('region', 'Tables').getByRole('listitem').filter({ hasText: table });
    const x = role === 'source' ? 60 : (await drawing.boundingBox()).width - 60;
    await this.drag(item, drawing, { x, y: 20 });
  }

  /** Moves in steps, as a hand does, since a drag begins only after a few pixels. */
  async drag(from: Locator, onto: Locator, position?: { x: number; y: number }): Promise<void> {
    const { mouse } = this.ui.page;
    await onto.waitFor();
    await from.hover();
    await mouse.down();
    const { x, y, width, height } = await onto.boundingBox();
    await mouse.move(x + (position?.x ?? width / 2), y + (position?.y ?? height / 2), { steps: 4 });
    await mouse.up();
  }

  /** Puts a finger on an element, moves it onto another if one is given, and lifts it. */
  async touch(from: Locator, onto?: Locator): Promise<void> {
    // A trial waits until the element is in view, stands still and is not covered.
    await from.click({ trial: true });
    const centreOf = async (element: Locator) => {
      const { x, y, width, height } = await element.boundingBox();
      return { x: x + width / 2, y: y + height / 2 };
    };
    const [start, end] = [await centreOf(from), onto && (await centreOf(onto))];
    const session = await this.ui.page.context().newCDPSession(this.ui.page);
    await session.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: [start] });
    for (const point of end ? [{ x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 }, end] : [])
      await session.send('Input.dispatchTouchEvent', { type: 'touchMove', touchPoints: [point] });
    await session.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
    await session.detach();
  }

  async expectRows(rows: string[][]): Promise<void> {
    const shown = async (): Promise<string[][]> =>
      (await this.ui.role('group', 'First rows').locator('tbody tr').allInnerTexts())
        .map((row) => row.trim().split(/\s*[\t\n]\s*/))
        .sort();
    await expect.poll(shown, { timeout: 30_000 }).toEqual(rows);
  }

  async keys(...keys: string[]): Promise<void> {
    for (const key of keys) await this.ui.page.keyboard.press(key);
  }

  /** Presses a key until the element has the focus. */
  async reach(element: Locator, key = 'Tab'): Promise<void> {
    await element.waitFor();
    for (let presses = 0; !(await element.evaluate((one) => one === document.activeElement)); presses++) {
      if (presses > 80) throw new Error(`${key} does not lead to ${element}`);
      await this.keys(key);
    }
  }

  /** Tabs to a node, and goes down to one of its columns. */
  async reachColumn(node: string, column: string, key = 'Tab'): Promise<void> {
    await this.reach(this.head(node), key);
    await this.reach(this.column(node, column), 'ArrowDown');
  }

  /** Picks an option of the list that has the focus, with the arrow keys. */
  async choose(name: string | RegExp): Promise<void> {
    await this.keys('ArrowDown');
    const option = this.ui.role('option', name);
    await option.waitFor();
    for (let presses = 0; presses < 20 && (await option.getAttribute('data-combobox-selected')) === null; presses++)
      await this.keys('ArrowDown');
    await this.keys('Enter');
  }

  hasFocus(element: Locator): Promise<void> {
    return element.and(this.ui.page.locator(':focus')).waitFor();
  }
}

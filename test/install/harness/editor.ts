import assert from 'node:assert/strict';
import { INSTALL_PATIENCE_MS, PATIENCE_MS } from './program.ts';

export { launchBrowser } from '../../support/chromium.ts';

/** Node-RED's editor, worked with the mouse. */
export class Editor {
  scriptErrors = [];

  static async open(browser, url) {
    const page = await browser.newPage({ viewport: { width: 1500, height: 850 }, locale: 'en-US' });
    page.setDefaultTimeout(PATIENCE_MS);
    // A stock editor fetches the public catalogue of nodes.
    await page.context().route(
      ({ hostname }) => hostname !== '127.0.0.1',
      (route) => route.abort(),
    );
    // Only some releases greet a new user with a tour.
    await page.addLocatorHandler(page.locator('.red-ui-tourGuide-popover'), (tour) =>
      tour.locator('.fa-times').click(),
    );
    const editor = new Editor(page);
    await page.goto(url);
    await editor.untilLoaded();
    return editor;
  }

  constructor(page) {
    this.page = page;
    page.on('pageerror', ({ stack }) => {
      // The editor now and then throws by itself; an error of a node's has a frame outside the editor's bundle.
      const frames = stack.split('\n').slice(1);
      const editorsOwn = frames.length > 0 && frames.every((frame) => frame.includes('/red/red.min.js'));
      if (!editorsOwn) this.scriptErrors.push(stack);
    });
  }

  async untilLoaded() {
    // The toolbar is shown once the nodes and the flows are in. The progress bar is no sign: it starts out hidden too.
    await this.page.locator('#red-ui-header-button-deploy').waitFor();
    // While a list slides open, a click meant for one row can land on another, or on none.
    await this.page.evaluate(() => void Object.assign($.fx, { off: true }));
  }

  async uploadToPalette(tarball) {
    const { page } = this;
    await this.#chooseFromMenu('edit-palette');
    await page.locator('#red-ui-palette-editor').getByRole('link', { name: 'Install', exact: true }).click();
    await page.locator('input[name=tarball]').setInputFiles(tarball);
    await this.#post('/nodes', page.locator('.red-ui-palette-editor-upload-buttons .primary'));
    await page.locator('.red-ui-tray-toolbar').getByRole('button', { name: 'Close' }).click();
    // While it slides away it keeps the focus, and would be taken for the next tray.
    await page.locator('.red-ui-tray').waitFor({ state: 'detached' });
  }

  async chooseExample(module, name) {
    await this.#chooseFromMenu('import');
    const dialog = this.page.locator('#red-ui-clipboard-dialog');
    await dialog.getByRole('link', { name: 'Examples' }).click();
    await dialog.getByText(module, { exact: true }).click();
    await dialog.getByText(name, { exact: true }).click();
    await this.page.locator('#red-ui-clipboard-dialog-ok').click();
  }

  async importExample(module, name) {
    await this.chooseExample(module, name);
    await this.page.locator('#red-ui-header-button-deploy:not(.disabled)').waitFor();
  }

  /** Takes back what was imported; the next deploy then removes it. */
  undoAll() {
    return this.page.evaluate(() => {
      while (RED.history.depth() > 0) RED.history.pop();
      RED.nodes.dirty(false);
    });
  }

  /** An unknown or invalid node would make the editor ask first, and so fail this. */
  deploy() {
    return this.#post('/flows', this.page.locator('#red-ui-header-button-deploy'), PATIENCE_MS);
  }

  async showTab(label) {
    await this.page.locator('#red-ui-workspace-tabs').getByText(label).click();
    // The editor draws a tab in the next animation frame, so its nodes are not on the canvas yet.
    await this.page.waitForFunction(() =>
      RED.nodes.filterNodes({ z: RED.workspaces.active() }).every(({ id }) => document.getElementById(id)),
    );
  }

  untilStatusShows(text) {
    return this.page.locator('.red-ui-flow-node-status-label').getByText(text).first().waitFor();
  }

  async #chooseFromMenu(item) {
    await this.page.locator('#red-ui-header-button-sidemenu').click();
    await this.page.locator(`#menu-item-${item}`).click();
  }

  async #post(path, button, timeout = INSTALL_PATIENCE_MS) {
    const isIt = (response) => response.request().method() === 'POST' && new URL(response.url()).pathname === path;
    const [response] = await Promise.all([this.page.waitForResponse(isIt, { timeout }), button.click()]);
    if (!response.ok()) assert.fail(`POST ${path} gave ${response.status()}: ${await response.text()}`);
  }
}

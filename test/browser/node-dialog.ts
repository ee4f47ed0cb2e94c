import { inputId } from '../../nodes/editor/form.ts';

/** A locator soon looks only twice a second, which doubles the time that a tray takes. This looks at every frame. */
function untilPageHas(page, selector, wanted) {
  return page.waitForFunction(
    ([selector, wanted]) => !!document.querySelector(selector) === wanted,
    [selector, wanted],
  );
}

/** One node in the editor, and its form. */
export class NodeDialog {
  /** Puts a node with just these settings into the flow, as an import does. */
  static async add(page, type, form, id, settings) {
    const onCanvas = form.role !== 'config';
    await page.evaluate(
      ({ node, onCanvas }) => {
        const place = onCanvas && { z: RED.workspaces.active(), x: 200, y: 600, wires: [] };
        RED.nodes.import([{ ...node, ...place }]);
        RED.editor.validateNode(RED.nodes.node(node.id));
      },
      { node: { ...settings, id, type }, onCanvas },
    );
    return new NodeDialog(page, form, id);
  }

  constructor(page, form, id) {
    Object.assign(this, { page, form, id, body: page.locator('.edgetide-form') });
  }

  input(name) {
    return this.page.locator(`#${inputId(this.form, name)}`);
  }

  problem(name) {
    return this.page.locator(`#${inputId(this.form, name)}-notes .edgetide-problem`).textContent();
  }

  async open() {
    await this.page.evaluate((id) => {
      const node = RED.nodes.node(id);
      if (node._def.category === 'config') RED.editor.editConfig('', node.type, id);
      else RED.editor.edit(node);
    }, this.id);
    // A tray takes the focus a moment after it opens, which would send typing to another field.
    await untilPageHas(this.page, '.red-ui-tray :focus', true);
    await this.body.locator('details').evaluateAll((sections) => sections.map((each) => each.setAttribute('open', '')));
  }

  async save() {
    await this.page.locator('#node-dialog-ok, #node-config-dialog-ok').dispatchEvent('click');
    await untilPageHas(this.page, '.red-ui-tray', false);
  }

  /** The node as a deploy would send it, and whether the editor holds it valid. */
  stored() {
    return this.page.evaluate((id) => {
      const node = RED.nodes.node(id);
      // A longer label moves a node.
      const { x, y, credentials, ...settings } = JSON.parse(JSON.stringify(RED.nodes.convertNode(node)));
      return { settings: { ...settings, ...credentials }, valid: node.valid };
    }, this.id);
  }

  read(name, { kind }) {
    return kind === 'flag' ? this.input(name).isChecked() : this.input(name).inputValue();
  }

  write(name, { kind }, value) {
    if (kind === 'flag') return this.input(name).setChecked(value);
    return kind === 'choice' || kind === 'fleet' ? this.input(name).selectOption(value) : this.input(name).fill(value);
  }
}

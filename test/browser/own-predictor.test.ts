import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Editor, launchBrowser } from '../install/harness/editor.ts';
import { fitEnvironment } from '../install/harness/environment.ts';
import { Workspace } from '../install/harness/workspace.ts';
import { packHoltWinters } from '../own-predictors/packing.ts';
import { launch } from '../support/command.ts';
import { NodeDialog } from './node-dialog.ts';

const SETTINGS = {
  kind: { label: 'Kind <b>', value: 'mean', options: ['mean', 'peak'], tip: 'What: "it" takes.' },
  rounds: { label: 'Rounds', value: true },
  remark: { label: 'Remark', value: '"></script>' },
};

/** A predictor with no package, in the data directory's nodes/ folder. */
function writeLoosePredictor(folder) {
  const model = 'start: () => 0, observe: (_, value) => value, forecast: (last) => [last]';
  const spec = `{ type: 'loose', settings: ${JSON.stringify(SETTINGS)}, ${model} }`;
  const source = `const { definePredictor } = require('@edgetide/node-red-edgetide/predictor');`;
  writeFileSync(join(folder, 'loose.js'), `${source} module.exports = (RED) => definePredictor(RED, ${spec});`);
  const page = `<script type="module" src="resources/@edgetide/node-red-edgetide/forms.js"></script>
<script type="text/javascript">registerEdgetidePredictor('loose');</script>`;
  writeFileSync(join(folder, 'loose.html'), page);
}

test('other packages’ predictors get a form, under `edgetide start`', async (t) => {
  const workspace = new Workspace();
  writeLoosePredictor(workspace.folder('own/nodes'));
  const flags = ['--data-dir', workspace.folder('own'), '--port', 0, '--dns-port', 0];
  const env = { ...fitEnvironment(workspace), npm_config_offline: 'true' };
  const { started } = await launch(t, ['start', ...flags], { env });
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const editor = await Editor.open(browser, started.editorUrl);
  const { page } = editor;
  const photograph = async (type) => {
    if (!process.env.SCREENSHOTS) return;
    await page.evaluate((type) => RED.sidebar.help.show(type), type);
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${type}.png`) });
  };

  await t.test('Holt-Winters is uploaded to the palette, and works with no reload', async () => {
    await editor.uploadToPalette(await packHoltWinters(workspace));
    await page.locator('#red-ui-palette-container-edgetide [data-palette-type="holt-winters"]').waitFor();
    const dialog = await NodeDialog.add(page, 'holt-winters', { role: 'predictor' }, 'own', {});
    await dialog.open();
    assert.match(await dialog.body.innerText(), /Name.*Fleet.*Season\s+intervals.*Gamma\s+weight for the season/s);
    assert.match(await page.evaluate(() => RED.nodes.getNodeHelp('holt-winters')), /Inputs.*Details.*Additive/s);
    await dialog.input('alpha').fill('2');
    assert.equal(await dialog.problem('alpha'), 'Enter a number from 0 to 1.');
    await photograph('holt-winters');
    await dialog.input('alpha').fill('0.9');
    await dialog.save();
    await editor.deploy();
    await page.reload();
    await editor.untilLoaded();
    await page.locator('g#own').getByText('waiting for demand').waitFor();
    await dialog.open();
    assert.equal(await dialog.input('alpha').inputValue(), '0.9');
    await dialog.save();
  });

  await t.test('choices, flags and text are saved, and their words stay text', async () => {
    const dialog = await NodeDialog.add(page, 'loose', { role: 'predictor' }, 'loose', {});
    await dialog.open();
    assert.match(await dialog.body.innerText(), /Kind <b>.*What: "it" takes\.\s+Rounds\s+Remark\s*$/s);
    assert.equal(await dialog.input('remark').getAttribute('placeholder'), SETTINGS.remark.value);
    await photograph('loose');
    await dialog.input('kind').selectOption('peak');
    await dialog.input('rounds').uncheck();
    await dialog.input('remark').fill('mine');
    await dialog.save();
    const { settings, valid } = await dialog.stored();
    assert.deepEqual([settings.kind, settings.rounds, settings.remark, valid], ['peak', false, 'mine', true]);
  });

  assert.deepEqual(editor.scriptErrors, []);
});

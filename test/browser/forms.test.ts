import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { packagePath } from '../../lib/support/paths.ts';
import { fieldsOf, problemOf } from '../../nodes/editor/form.ts';
import { startDemo } from '../cli/demo-driver.ts';
import { Editor, launchBrowser } from '../install/harness/editor.ts';
import { until } from '../support/until.ts';
import { NodeDialog } from './node-dialog.ts';

const { nodes } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'))['node-red'];
const forms = {};
for (const [type, file] of Object.entries(nodes))
  forms[type] = (await import(`../../nodes/${basename(dirname(file))}/form.ts`)).default;

const TEXTS = ['7', 'changed', 'Europe/Athens', '127.0.0.2', '1,1,0', '0,1,0,12', 'http://127.0.0.1/hook'];
const NONSENSE = '-1 "?';
const LOCALE_KEY = /\b(fields|ports|sections|invalid|button)\.\w|^(label|tip)$/m;
const refuses = (field, text) => problemOf(field, text, {}, String) !== undefined;
const isTyped = ({ kind }) => ['text', 'number', 'secret'].includes(kind);

function otherValue(field, fleetId) {
  if (field.kind === 'flag') return !field.value;
  if (field.kind === 'fleet') return fleetId;
  if (field.kind === 'choice') return field.options.find((option) => option !== field.value);
  const text = TEXTS.find((each) => each !== String(field.value) && !refuses({ ...field, shownWhen: undefined }, each));
  return text ?? assert.fail('Add a value that this field takes to TEXTS.');
}

/** Visits each field while it is shown. Those that may hide others are visited last. */
async function eachField(dialog, visit) {
  const fields = fieldsOf(dialog.form);
  const left = [
    ...fields.filter(([, field]) => isTyped(field)),
    ...fields.filter(([, field]) => !isTyped(field)).reverse(),
  ];
  while (left.length > 0) {
    let next = 0;
    while (next < left.length && !(await dialog.input(left[next][0]).isVisible())) next++;
    assert.ok(next < left.length, `never shown: ${left.map(([name]) => name)}`);
    await visit(...left.splice(next, 1)[0]);
  }
}

async function checkWords(dialog, type, form) {
  const words = await dialog.body.evaluate((body) =>
    [...body.querySelectorAll('[data-i18n]')].map((each) => each.placeholder ?? each.textContent),
  );
  const { labels, help, icon } = await dialog.page.evaluate(async (id) => {
    const node = RED.nodes.node(id);
    const { paletteLabel, inputs, inputLabels, outputs = 0, outputLabels } = node._def;
    const ports = [
      ...(inputs ? [inputLabels()] : []),
      ...Array.from({ length: outputs }, (_, port) => outputLabels(port)),
    ];
    const icon = RED.utils.getNodeIcon(node._def, node);
    return {
      labels: [RED.utils.getNodeLabel(node), ...(paletteLabel ? [paletteLabel()] : []), ...ports],
      help: RED.nodes.getNodeHelp(node.type),
      icon: await (await fetch(icon)).text(),
    };
  }, dialog.id);
  for (const text of [...words, ...labels])
    assert.ok(text && !LOCALE_KEY.test(text), `a locale key is missing: ${text}`);
  const sections = [form.input && 'Inputs', form.outputs?.length && 'Outputs', 'Details', 'References'].filter(Boolean);
  assert.deepEqual(
    [...help.matchAll(/<h3[^>]*>(.*?)<\/h3>/g)].map(([, title]) => title),
    sections,
  );
  assert.doesNotMatch(
    help.replace(/<dl.*?<\/dl>/gs, ''),
    /<dt>/,
    'a colon in a property’s description breaks its list',
  );
  if (form.role === 'config') return;
  assert.equal(icon, readFileSync(packagePath('nodes', basename(dirname(nodes[type])), 'icon.svg'), 'utf8'));
}

/** Saves a picture of the form and its help, if SCREENSHOTS names a folder. */
async function photograph(page, type, name = type) {
  if (!process.env.SCREENSHOTS) return;
  await page.evaluate((type) => RED.sidebar.help.show(type), type);
  await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

test('the nodes’ forms', async (t) => {
  const demo = await startDemo(t, ['--load', 'none']);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, scriptErrors } = await Editor.open(browser, demo.started.editorUrl);
  page.on('console', (line) => line.type() === 'error' && scriptErrors.push(line.text()));
  await page.addStyleTag({ content: '.red-ui-tray { transition: none !important }' });
  const flow = await (await fetch(`${demo.started.editorUrl}flows`)).json();
  const fleetId = flow.find(({ type }) => type === 'edgetide-fleet').id;

  // A form that a failure left open would fail every later test too.
  t.afterEach(async () => {
    await page.evaluate(() => $('#node-dialog-cancel, #node-config-dialog-cancel').trigger('click').length);
    await page.locator('.red-ui-tray').waitFor({ state: 'detached' });
  });

  for (const [type, form] of Object.entries(forms)) {
    await t.test(`${type} is left alone when untouched, marks bad values, and keeps good ones`, async () => {
      // With no settings at all, as a flow written by hand or by an older release may have it.
      const dialog = await NodeDialog.add(page, type, form, `a-${type}`, {});
      const untouched = await dialog.stored();
      await dialog.open();
      await checkWords(dialog, type, form);
      await photograph(page, type);
      await dialog.save();
      const valid = !fieldsOf(form).some(([, field]) => field.required);
      assert.deepEqual(await dialog.stored(), { ...untouched, valid });

      const written = {};
      await dialog.open();
      await eachField(dialog, async (name, field) => {
        if (field.kind === 'number' || (field.check && refuses(field, NONSENSE))) {
          await dialog.write(name, field, NONSENSE);
          await dialog.input(name).dispatchEvent('change');
          assert.match(await dialog.input(name).getAttribute('class'), /input-error/, name);
          assert.match(await dialog.problem(name), /^[A-Z].* .*\.$/, name);
          await dialog.write(name, field, `\${FROM_OUTSIDE}`);
          assert.equal(await dialog.problem(name), '', name);
        }
        written[name] = otherValue(field, fleetId);
        await dialog.write(name, field, written[name]);
      });
      await dialog.save();
      assert.deepEqual(await dialog.stored(), { settings: { ...untouched.settings, ...written }, valid: true });

      await dialog.open();
      for (const [name, field] of fieldsOf(form)) assert.equal(await dialog.read(name, field), written[name], name);
      await dialog.save();
    });
  }

  await t.test('the ema node keeps a stored span, though its name is one letter', async () => {
    const dialog = await NodeDialog.add(page, 'edgetide-ema', forms['edgetide-ema'], 'stored-ema', { n: 9 });
    assert.equal((await dialog.stored()).settings.n, 9);
  });

  await t.test('a wrong value makes a node invalid, unless its row is hidden', async () => {
    const [type, form] = ['edgetide-optimizer', forms['edgetide-optimizer']];
    const dialog = await NodeDialog.add(page, type, form, 'wrong', { hold: -1 });
    assert.equal((await dialog.stored()).valid, false);
    await dialog.open();
    assert.equal(await dialog.problem('hold'), 'Enter a number from 0 to 86400.');
    await photograph(page, type, 'wrong');
    await dialog.input('damping').uncheck();
    await dialog.save();
    assert.equal((await dialog.stored()).valid, true);
  });

  await t.test('a demand node with no service is invalid, and says why', async () => {
    const dialog = await NodeDialog.add(page, 'edgetide-demand', forms['edgetide-demand'], 'blank', { service: ' ' });
    assert.equal((await dialog.stored()).valid, false);
    await dialog.open();
    assert.equal(await dialog.problem('service'), 'Fill this in; it has no default.');
  });

  await t.test('the running fleet’s services and hosts are offered', async () => {
    const { services, hosts } = await demo.client.status();
    for (const [type, known] of [
      ['edgetide-monitor', services],
      ['edgetide-optimizer', hosts],
    ]) {
      const dialog = await NodeDialog.add(page, type, forms[type], `offers-${type}`, {});
      await dialog.open();
      const options = dialog.body.locator('datalist option');
      await until('names are offered', () => options.count());
      assert.deepEqual(
        await options.evaluateAll((all) => all.map(({ value }) => value)),
        known.map(({ name }) => name),
      );
      await dialog.save();
    }
  });

  await t.test('the palette has them in one category, in order', async () => {
    const listed = await page
      .locator('#red-ui-palette-container-edgetide [data-palette-type]')
      .evaluateAll((all) => all.map(({ dataset }) => dataset.paletteType));
    assert.deepEqual(
      listed,
      Object.keys(forms).filter((type) => forms[type].role !== 'config'),
    );
  });

  assert.deepEqual(scriptErrors, []);
});

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { writeResult } from '../../evaluation/experiment/results/write.ts';
import { everyKind, failedRun, figureOf, figureSvgs, resultOf, runOf } from '../experiment/made-up-results.ts';
import { scratchDir } from '../support/scratch.ts';
import { launchBrowser, screenshots } from './harness/dashboard.ts';

const browser = await launchBrowser();
after(() => browser.close());

const MARKUP = '</text></svg></pre><img src=x> & "so" \u001b';

/** On a phone. `problems` gathers console errors, and any request but for a file that the test opens. */
async function openReport(t, result) {
  const { files } = await writeResult(result, scratchDir());
  const page = await browser.newPage({ viewport: { width: 390, height: 844 } });
  t.after(() => page.close());
  const problems = [];
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on('request', (request) => request.isNavigationRequest() || problems.push(request.url()));
  await page.goto(pathToFileURL(files[2]).href);
  return { page, problems };
}

/** Texts that stick out of their figure, and fills that it does not define. */
function flawsIn(svgs) {
  return svgs.flatMap((svg) => {
    const frame = svg.getBoundingClientRect();
    const cut = [...svg.querySelectorAll('text')].filter((text) => {
      const { left, right, top, bottom } = text.getBoundingClientRect();
      return left < frame.left || right > frame.right || top < frame.top || bottom > frame.bottom;
    });
    const fills = [...svg.querySelectorAll('[fill^=url]')].map((shape) => shape.getAttribute('fill').slice(5, -1));
    return [
      ...cut.map((text) => text.textContent),
      ...fills.filter((id) => !svg.contains(document.getElementById(id))),
    ];
  });
}

for (const [name, result] of Object.entries(everyKind())) {
  test(`a report of ${name} fits a phone, and asks for nothing`, async (t) => {
    const { page, problems } = await openReport(t, result);
    await page.getByText('Numbers').first().click();
    assert.match(await page.locator('figure table').first().innerText(), /Mean ±95%.*nginx.*\d ±\d/s);
    const figures = page.locator('figure svg[role=img]');
    assert.equal(await figures.count(), figureSvgs(result).length);
    assert.deepEqual(await figures.evaluateAll(flawsIn), []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
    assert.deepEqual(problems, []);
    await screenshots(page, `report-${name}`);
  });
}

test('users’ text stays text, in the report and in a saved figure, which opens alone', async (t) => {
  const runs = [
    runOf({ build: MARKUP, size: 1 }, { cpu: 2 }, { warnings: [MARKUP] }),
    failedRun({ build: 'b', size: 1 }, { error: MARKUP }),
  ];
  const figures = [figureOf('bars', ['cpu'], 'size', ['build'], `Title ${MARKUP}`)];
  const result = resultOf(runs, { figures, name: MARKUP, notes: [MARKUP], scenario: { MARKUP }, interrupted: true });
  const { page, problems } = await openReport(t, result);
  assert.equal(await page.locator('img').count(), 0);
  const notices = await page.locator('.notice').allInnerTexts();
  assert.deepEqual(
    notices.map((text) => [text.split('\n')[0], text.includes('<img src=x> & "so"')]),
    [
      ['Interrupted', false],
      ['1 failed run', true],
      ['1 warning', true],
      ['Notes', true],
    ],
  );

  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Save as SVG').click()]);
  const [{ name, svg }] = figureSvgs(result);
  assert.equal(download.suggestedFilename(), `${name}.svg`);
  const path = join(scratchDir(), download.suggestedFilename());
  await download.saveAs(path);
  assert.equal(readFileSync(path, 'utf8'), svg);
  await page.goto(pathToFileURL(path).href);
  const root = page.locator(':root');
  assert.equal(await root.evaluate((element) => element instanceof SVGSVGElement), true);
  assert.equal(await page.locator('parsererror').count(), 0);
  assert.match(await root.textContent(), /Title <\/text>.*CPU \(%\).*failed.*Content size \(MB\).*<img src=x>/);
  assert.deepEqual(await root.evaluateAll(flawsIn), []);
  assert.deepEqual(problems, []);
});

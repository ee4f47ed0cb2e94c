import assert from 'node:assert/strict';
import { Resolver } from 'node:dns/promises';
import { chmodSync, cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runCommand } from '../cli/in-process.ts';
import { launch } from '../support/command.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { call, manage, setLogin } from './requests.ts';

const FLOW_FILES = /^\.?(flows|config)/;
const ZONE = 'form.test';

const filesIn = (dataDir) => readdirSync(dataDir).filter((name) => FLOW_FILES.test(name));
const contentsOf = (dataDir) => filesIn(dataDir).map((name) => [name, readFileSync(join(dataDir, name), 'utf8')]);
const openFilesIn = (dataDir) => filesIn(dataDir).filter((name) => statSync(join(dataDir, name)).mode & 0o077);
const cut = (text) => text.slice(0, text.length / 2);

async function start(t, dataDir, ...flags) {
  const port = sparePort();
  const running = await launch(t, ['start', '--data-dir', dataDir, '--port', 0, '--dns-port', port, ...flags]);
  const url = running.started.editorUrl;
  const resolver = new Resolver({ tries: 1 });
  resolver.setServers([`127.0.0.1:${port}`]);
  const env = { EDGETIDE_DATA_DIR: dataDir };
  return {
    ...running,
    url,
    status: async () => (await runCommand(['status', '--url', url], { env })).stdout,
    servesZone: async () => assert.deepEqual(await resolver.resolve4(`ns.${ZONE}`), ['127.0.0.1']),
    flows: async () => JSON.parse((await call(url, 'GET', 'flows')).text),
  };
}

test('the files that Node-RED keeps', async (t) => {
  const whole = scratchDir();
  const copy = () => {
    const dataDir = scratchDir();
    cpSync(whole, dataDir, { recursive: true });
    return dataDir;
  };
  const harm = (dataDir, name, change) =>
    writeFileSync(join(dataDir, name), change(readFileSync(join(dataDir, name), 'utf8')));

  await t.test('are private in a directory that was open, after each deploy too', async (t) => {
    chmodSync(whole, 0o755);
    const running = await start(t, whole);
    const flows = (await running.flows()).map((node) =>
      node.type === 'edgetide-balancer' ? { ...node, zone: ZONE } : node,
    );
    for (const password of ['first', 'second']) {
      const proxy = { id: 'proxy', type: 'http proxy', credentials: { username: 'ann', password } };
      assert.equal((await call(running.url, 'POST', 'flows', {}, [...flows, proxy])).status, 204);
    }
    await until('no file is open', () => openFilesIn(whole).length === 0);
    await running.stop();
    assert.equal(statSync(whole).mode & 0o777, 0o700);
    for (const name of ['flows_cred.json', '.flows_cred.json.backup', '.config.runtime.json']) {
      assert.ok(filesIn(whole).includes(name), name);
    }
  });

  for (const [title, name, change, flowsRun] of [
    ['cut', 'flows.json', cut, 0],
    ['emptied', 'flows.json', () => '', 0],
    ['cut', 'flows_cred.json', cut, 1],
    ['cut', '.config.runtime.json', cut, 1],
    ['emptied', '.config.nodes.json', () => '', 1],
  ]) {
    await t.test(`with ${name} ${title}, DNS answers, status names it, and no file changes`, async (t) => {
      const dataDir = copy();
      harm(dataDir, name, change);
      // What is left of a cut file must be enough to find the zone.
      if (change === cut) writeFileSync(join(dataDir, '.flows.json.backup'), '[]');
      const before = contentsOf(dataDir);
      const running = await start(t, dataDir);
      const problem = `${join(dataDir, name)} is damaged`;
      await running.servesZone();
      assert.ok((await running.status()).includes(problem));
      assert.ok(running.errors().includes(problem));
      assert.match(
        (await call(running.url, 'GET', 'metrics')).text,
        new RegExp(`^edgetide_flows_running ${flowsRun}`, 'm'),
      );
      const deployed = await call(running.url, 'POST', 'flows', {}, []);
      assert.ok(deployed.status >= 400 && deployed.text.includes(problem), deployed.text);
      await running.servesZone();
      await running.stop();
      assert.deepEqual(contentsOf(dataDir), before);
    });
  }

  const shared = copy();
  for (const name of filesIn(shared)) chmodSync(join(shared, name), 0o644);
  chmodSync(shared, 0o1777);
  const running = await start(t, shared, '--safe');

  await t.test('are made private where they were open, and a shared directory stays shared', () => {
    assert.deepEqual([openFilesIn(shared), statSync(shared).mode & 0o7777], [[], 0o1777]);
  });

  await t.test('DNS answers in safe mode, and the flows take it over at a deploy', async () => {
    await running.servesZone();
    await call(running.url, 'POST', 'flows', {}, await running.flows());
    await until('the flows run', async () => !/not running/.test(await running.status()));
    await running.servesZone();
    assert.doesNotMatch(running.errors(), /Another balancer/);
  });

  await t.test('with access.json emptied and sessions.json cut, DNS answers and only commands get in', async (t) => {
    const dataDir = copy();
    await setLogin(dataDir, 'admin');
    harm(dataDir, 'access.json', () => '');
    writeFileSync(join(dataDir, 'sessions.json'), '{"version":1,');
    const running = await start(t, dataDir);
    await running.servesZone();
    assert.match(await running.status(), /access\.json is damaged.*sessions\.json is damaged/s);
    assert.equal((await call(running.url, 'GET', 'api/v1/status')).status, 401);
    assert.equal(readFileSync(join(dataDir, 'access.json'), 'utf8'), '');
  });
});

test('a settings.js that is emptied or cut is refused, since it may have held the zone or the login', async () => {
  for (const text of ['', '// This exports our settings.\n', 'module.exports = { adminAuth: {']) {
    const dataDir = scratchDir();
    writeFileSync(join(dataDir, 'settings.js'), text);
    const { code, stderr } = await manage(dataDir, ['start', '--port', '0', '--dns-port', '0']);
    assert.match(stderr, /Cannot load .*settings\.js/);
    assert.deepEqual([code, readdirSync(dataDir)], [1, ['settings.js']]);
  }
});

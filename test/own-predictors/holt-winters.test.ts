import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { fitEnvironment } from '../install/harness/environment.ts';
import { freePort } from '../install/harness/ports.ts';
import { Program, run } from '../install/harness/program.ts';
import { Workspace } from '../install/harness/workspace.ts';
import reference from './holt-winters.json' with { type: 'json' };
import { HOLT_WINTERS, packHoltWinters } from './packing.ts';

const { settings, demand, forecasts } = reference;
const FLOW = [
  { id: 'tab', type: 'tab' },
  { id: 'fleet', type: 'edgetide-fleet' },
  ...[
    { id: 'in', type: 'http in', method: 'post', url: '/forecast', wires: [['unpack']] },
    { id: 'unpack', type: 'function', func: 'return { ...msg, ...msg.payload };', outputs: 1, wires: [['own']] },
    { id: 'own', type: 'holt-winters', ...settings, wires: [['pack']] },
    { id: 'catch', type: 'catch', wires: [['pack']] },
    {
      id: 'pack',
      type: 'function',
      func: 'const { req, res, ...payload } = msg; return { res, payload };',
      outputs: 1,
      wires: [['out']],
    },
    { id: 'out', type: 'http response' },
  ].map((node) => ({ ...node, z: 'tab', x: 1, y: 1 })),
];

test('Holt-Winters installs in a stock Node-RED, with its own copy of the export', async (t) => {
  using workspace = new Workspace();
  const place = { cwd: workspace.folder('user'), env: fitEnvironment(workspace) };
  writeFileSync(join(place.cwd, 'package.json'), '{}');
  await run('npm', ['install', '--offline', await packHoltWinters(workspace)], place);
  const ownCopy = join(place.cwd, 'node_modules', HOLT_WINTERS, 'node_modules/@edgetide/node-red-edgetide');
  for (const part of ['package.json', 'dist/nodes/own'])
    cpSync(packagePath(part), join(ownCopy, part), { recursive: true });
  writeFileSync(join(place.cwd, 'flows.json'), JSON.stringify(FLOW));

  const port = await freePort();
  const url = `http://127.0.0.1:${port}/`;
  async function start() {
    const red = createRequire(import.meta.url).resolve('node-red/red.js');
    const flags = ['-u', place.cwd, '-p', `${port}`, '-D', 'uiHost=127.0.0.1', '-D', `nodesDir=${packagePath()}`];
    const program = new Program('node', [red, ...flags, '--no-telemetry'], place);
    await program.until('it runs', () => /Started flows/.test(program.stdout) && /now running/.test(program.stdout));
    return program;
  }
  async function send(topic, row, more = {}) {
    const body = JSON.stringify({ topic, payload: demand[row], time: row * 30_000, interval: 30, ...more });
    const headers = { 'content-type': 'application/json' };
    return (await fetch(`${url}forecast`, { method: 'POST', headers, body })).json();
  }
  const assertKnown = ({ payload }, row) =>
    assert.equal(Number(payload.toFixed(6)), forecasts[row + 1 - settings.season], `after row ${row}`);
  const program = await start();

  await t.test('its forecasts are those of statsmodels, whatever other services and replays bring', async () => {
    for (let row = 0; row < 12; row++) {
      await send('shop', row, { payload: 1000 });
      await send('web', row, { payload: 5, replay: 'a' });
      const message = await send('web', row);
      assert.deepEqual([message.training, message.predictor], [row < 3, 'holt-winters(4,0.5,0.2,0.3)']);
      if (row < 3) assert.equal(message.payload, demand[row]);
      else assertKnown(message, row);
    }
  });

  await t.test('bad demand reaches a Catch node', async () => {
    assert.match((await send('web', 12, { payload: 'many' })).error.message, /^The demand is "many"/);
  });

  await t.test('its state survives a restart', async () => {
    await program.pressCtrlC();
    await start();
    for (let row = 12; row < demand.length; row++) assertKnown(await send('web', row), row);
  });

  await t.test('it trains itself from stored demand, and shows its forecast', async () => {
    const end = Math.floor(Date.now() / 30_000) - 1;
    const timeOf = (row) => (end - demand.length + row) * 30_000;
    const client = new Client(url);
    await client.apply({
      name: 'seeded',
      port: 80,
      capacity: 10,
      builds: { main: { runtime: 'docker', image: 'none' } },
    });
    const trace = join(workspace.root, 'trace.csv');
    writeFileSync(
      trace,
      ['timestamp,demand', ...demand.slice(0, -1).map((value, row) => `${timeOf(row) / 1000},${value}`)].join('\n'),
    );
    await run('node', [packagePath('dist/cli/bin.js'), 'seed', 'seeded', trace, '--url', url], place);
    assertKnown(await send('seeded', 19, { time: timeOf(19) }), 19);

    const socket = new WebSocket(`${url.replace('http', 'ws')}comms`);
    await once(socket, 'open');
    socket.send(JSON.stringify({ subscribe: 'status/own' }));
    const [{ data }] = await once(socket, 'message');
    socket.close();
    assert.match(data, /seeded 69 → 6\d/);
  });
});

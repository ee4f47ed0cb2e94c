import assert from 'node:assert/strict';
import { request } from 'node:http';
import { test } from 'node:test';
import { launch } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';

test('with no login, a page from elsewhere reaches no route or socket', async (t) => {
  const { started } = await launch(t, ['start', '--data-dir', scratchDir(), '--port', 0, '--dns-port', 0]);
  const outcome = (path, headers) =>
    new Promise((resolve) => {
      request(new URL(path, started.editorUrl), { headers, agent: false })
        .on('response', (response) => resolve(response.resume().statusCode))
        .on('upgrade', (response, socket) => resolve(socket.destroy() && response.statusCode))
        .on('error', () => resolve('cut'))
        .end();
    });
  const upgrade = {
    connection: 'upgrade',
    upgrade: 'websocket',
    'sec-websocket-version': '13',
    'sec-websocket-key': btoa('0123456789abcdef'),
  };
  const outcomes = async (headers) => [
    await outcome('flows', headers),
    await outcome('api/v1/status', headers),
    await outcome('dashboard/socket.io/?EIO=4&transport=polling', headers),
    await outcome('comms', { ...headers, ...upgrade }),
  ];
  assert.deepEqual(await outcomes({ origin: new URL(started.editorUrl).origin }), [200, 200, 200, 101]);
  for (const headers of [
    { origin: 'https://elsewhere.example' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'script' },
    { host: 'rebound.example:1880' },
  ]) {
    assert.deepEqual(await outcomes(headers), [403, 403, 403, 403]);
  }
});

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { digestOf } from '../../repository/digest.ts';
import { downloadBlob } from '../../repository/download.ts';
import { Registry } from '../../repository/registry.ts';
import { scratchDir } from '../support/scratch.ts';
import { PLAIN, serve } from './fake-registry.ts';

const bytes = randomBytes(3_000_000);
const blob = { repository: 'web', name: 'kernel', digest: digestOf(bytes), size: bytes.length };

const whole = (response) => response.end(bytes);
const half = (response) => response.writeHead(200, { 'content-length': bytes.length }).write(bytes.subarray(0, 1e6));
const cut = (response) => {
  half(response);
  response.socket.end();
};
const from = (response, start) =>
  response.writeHead(206, { 'content-range': `bytes ${start}-${bytes.length - 1}/*` }).end(bytes.subarray(start));

/** Each answer serves one request, and the last serves the rest. */
async function download(t, answers, silenceMs = undefined) {
  const host = await serve(t, ({ headers }, response) => {
    const answer = answers.length > 1 ? answers.shift() : answers[0];
    answer(response, Number(/\d+/.exec(headers.range)?.[0] ?? 0));
  });
  // The pauses between attempts pass on virtual time.
  t.mock.timers.reset();
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const ticking = setInterval(() => t.mock.timers.tick(1000), 5);
  t.after(() => clearInterval(ticking));
  const path = join(scratchDir(), 'blob');
  await downloadBlob(new Registry(host, PLAIN, { silenceMs }), blob, path);
  assert.ok(readFileSync(path).equals(bytes));
}

test('a download that stalls is resumed', (t) => download(t, [half, from], 1000));

test('a download starts again if the registry ignores the range', (t) => download(t, [cut, whole]));

test('a download starts again if the registry sends the wrong range', (t) =>
  download(t, [cut, (response) => from(response, 7), whole]));

test('a download outlasts a busy registry', (t) => download(t, [(response) => response.writeHead(503).end(), whole]));

test('a body in many small pieces arrives whole', (t) =>
  download(t, [
    (response) => {
      for (let start = 0; start < bytes.length; start += 999) response.write(bytes.subarray(start, start + 999));
      response.end();
    },
  ]));

test('a download that always breaks is given up, saying how far it came', (t) =>
  assert.rejects(download(t, [cut]), { kind: 'unavailable', message: /broke off at \d+ of 3000000 bytes.*cut the/ }));

test('a body of another size is refused, whether or not the size is announced', async (t) => {
  await assert.rejects(download(t, [(response) => response.end('short')]), /wrong size: 5 bytes/);
  const endless = (response) => response.write(Buffer.concat([bytes, bytes]));
  await assert.rejects(download(t, [endless]), /longer than its 3000000 bytes/);
});

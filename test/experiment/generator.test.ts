import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { Generator } from '../../evaluation/experiment/generator/generator.ts';
import { batchArrivals, MAX_ARRIVALS } from '../../evaluation/experiment/load.ts';
import { contentReply } from '../../evaluation/experiment/samples/content.ts';
import { serve, tableOf } from '../dns-lb/client.ts';
import { outputOf } from '../lab/harness/command.ts';
import { sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';

const generator = await Generator.start({ threads: 2 });
after(() => generator.close());
const never = new AbortController().signal;
const CONTENT = Buffer.alloc(300_000);

/** A web server, and a name server that knows it. */
async function site(t, handler) {
  const names = await serve(t, tableOf({ web: ['127.0.0.1'], empty: [] }), { ttl: 0 });
  const web = createServer(handler);
  await once(web.listen(0, '127.0.0.1'), 'listening');
  t.after(() => web.close().closeAllConnections());
  const nameServer = { address: '127.0.0.1', port: names.server.port };
  const destination = { nameServer, name: 'web.edge.test', port: web.address().port, path: '/' };
  const load = (changes = {}) => ({ destination, arrivals: [0], timeoutMs: 60_000, ...changes });
  const play = (changes = {}, signal = never) => generator.play(load(changes), signal);
  const one = async (changes = {}) => (await play(changes)).requests[0];
  return { destination, load, play, one, web, counts: names.counts };
}

function ranged(request, response) {
  const { status, headers, body } = contentReply(CONTENT, request.headers.range);
  response.writeHead(status, headers).end(body);
}

test('each client makes one lookup and one connection, and none comes early', async (t) => {
  const { play, web, counts } = await site(t, ranged);
  const connected = [];
  web.on('connection', () => connected.push(Date.now()));
  const startAt = Date.now() + 200;
  const arrivals = batchArrivals(450, 450);
  const { requests } = await play({ arrivals: arrivals.toReversed(), startAt });

  assert.deepEqual(
    requests.map(({ time, bytes, address, error }) => [time - startAt, bytes, address, error]),
    arrivals.map((arrival) => [arrival, CONTENT.length, '127.0.0.1', undefined]),
  );
  assert.deepEqual(counts(), { web: 450 });
  assert.equal(connected.length, 450);
  // The wall clock is read in whole milliseconds.
  assert.ok(connected.every((time, i) => time >= startAt + arrivals[i] - 2));
  assert.ok(requests.every(({ lag, lookup }) => lag >= 0 && lookup > 0));
});

test('a reply that comes in one piece has no throughput', async (t) => {
  const { one } = await site(t, (_, response) => response.end('ok'));
  const { bytes, download, throughput, error } = await one();
  assert.deepEqual([bytes, download, throughput, error], [2, 0, undefined, undefined]);
});

test('a range gets that many bytes, or an error that says why not', async (t) => {
  const [honouring, ignoring] = [await site(t, ranged), await site(t, (_, response) => response.end(CONTENT))];
  const part = await honouring.one({ range: 64 });
  assert.deepEqual([part.bytes, part.error], [64, undefined]);
  assert.equal((await honouring.one({ range: 400_000 })).error, 'download: got 300000 bytes of a range of 400000');
  assert.equal((await ignoring.one({ range: 64 })).error, 'download: the server ignored the Range header');
  assert.equal((await ignoring.one({ range: CONTENT.length })).error, undefined);
});

test('a failure names its step and its cause, and has no delivery time', async (t) => {
  const { one, destination } = await site(t, (request, response) => {
    if (request.url === '/busy') response.writeHead(503).end();
    if (request.url === '/moved') response.writeHead(302, { location: '/' }).end();
    if (request.url === '/switch') response.writeHead(101, { connection: 'upgrade', upgrade: 'other' }).end();
    if (request.url === '/short') request.socket.end('HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nabc');
    if (request.url === '/noise') request.socket.end('not HTTP\r\n\r\n');
    if (request.url === '/reset') request.socket.destroy();
  });
  for (const [changes, expected] of [
    [{ path: '/busy' }, 'download: status 503'],
    [{ path: '/moved' }, 'download: status 302'],
    [{ path: '/switch' }, 'download: status 101'],
    [{ path: '/short' }, 'download: the body was cut short after 3 bytes'],
    [{ path: '/noise' }, 'download: HPE_INVALID_CONSTANT'],
    [{ path: '/reset' }, 'download: ECONNRESET'],
    [{ port: sparePort() }, 'download: ECONNREFUSED'],
    [{ name: 'empty.edge.test' }, 'lookup: ENODATA'],
    [{ name: 'other.edge.test' }, 'lookup: ENOTFOUND'],
    [{ nameServer: { address: '127.0.0.1', port: sparePort() } }, 'lookup: ECONNREFUSED'],
  ]) {
    const { error, total, throughput } = await one({ destination: { ...destination, ...changes } });
    assert.deepEqual([error, total, throughput], [expected, undefined, undefined]);
  }
});

test('clients go on arriving at a stalled server, also from plays that overlap', async (t) => {
  const waiting = [];
  const { play } = await site(t, (request, response) => {
    waiting.push(() => ranged(request, response));
    if (waiting.length === 100) for (const answer of waiting) answer();
  });
  const plays = await Promise.all([
    play({ arrivals: batchArrivals(60, 200), range: 1 }),
    play({ arrivals: batchArrivals(40, 200), range: 2 }),
  ]);
  assert.deepEqual(
    plays.map(({ requests }) => requests.map(({ bytes }) => bytes)),
    [Array(60).fill(1), Array(40).fill(2)],
  );
});

test('an abort keeps what had finished, drops its connections, and leaves another play alone', async (t) => {
  const stalled = [];
  let [asked, closed] = [0, 0];
  const { play, web } = await site(t, (_, response) => {
    // The client closes once it has read all, so a close shows that it has finished.
    if (++asked <= 3) response.socket.write('HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok');
    else stalled.push(response);
  });
  web.on('connection', (socket) => socket.on('close', () => closed++));
  const stop = new AbortController();
  const aborted = play({ arrivals: [0, 0, 0, 0, 0, 30 * 86_400_000], timeoutMs: 3_600_000 }, stop.signal);
  await until('three have finished and two are stalled', () => closed === 3 && stalled.length === 2);
  const other = play();
  await until('the other play is stalled', () => stalled.length === 3);

  stop.abort();
  assert.deepEqual(
    (await aborted).requests.map(({ bytes, error }) => [bytes, error]),
    Array(3).fill([2, undefined]),
  );
  await until('its connections have closed', () => closed === 5);
  stalled[2].end('late');
  assert.equal((await other).requests[0].bytes, 4);
  assert.deepEqual(await play({}, stop.signal), { requests: [] });
});

test('closing ends the plays under way, and refuses more', async (t) => {
  const { load, web } = await site(t, () => undefined);
  const own = await Generator.start({ threads: 1 });
  const playing = own.play(load({ timeoutMs: 3_600_000 }), never);
  await once(web, 'request');
  await own.close();
  assert.deepEqual(await playing, { requests: [] });
  await assert.rejects(own.play(load(), never), /is closed/);
});

test('a thread that crashes fails its load, and later ones, with the cause', async (t) => {
  const { load } = await site(t, ranged);
  const own = await Generator.start({ threads: 1 });
  t.after(() => own.close());
  const { postMessage } = Worker.prototype;
  t.mock.method(Worker.prototype, 'postMessage', function (message, transfers) {
    postMessage.call(this, { ...message, arrivals: null }, transfers);
  });
  const failure = /A thread of the load generator failed: .*null.*less load/;
  await assert.rejects(own.play(load(), never), failure);
  await assert.rejects(own.play(load(), never), failure);
});

test('it warns when its clients begin late', async (t) => {
  const { play } = await site(t, ranged);
  const { requests, warning } = await play({ arrivals: [0, 1, 2], startAt: Date.now() - 1000 });
  assert.ok(requests.every(({ lag }) => lag > 990));
  assert.match(warning, /itself the bottleneck: 3 of 3 clients began over 50 ms late.*Lower the load/);
});

test('a load that cannot be played is refused before any client starts', async (t) => {
  const { play, counts } = await site(t, ranged);
  for (const [changes, message] of [
    [{ arrivals: Array(MAX_ARRIVALS + 1).fill(0) }, /500001 clients, and the limit is 500000/],
    [{ arrivals: [0, -1] }, /arrivals/],
    [{ arrivals: [0, Number.NaN] }, /arrivals/],
    [{ startAt: Number.NaN }, /startAt/],
    [{ range: 0 }, /range/],
    [{ timeoutMs: 0 }, /timeoutMs/],
  ]) {
    await assert.rejects(play(changes), { name: 'EdgetideError', message });
  }
  await assert.rejects(Generator.start({ threads: 0 }), /threads must be a whole number from 1 to 64/);
  assert.deepEqual(counts(), {});
  assert.deepEqual(await play({ arrivals: [] }), { requests: [] });
});

// These run side by side, because each mostly waits.
describe('with slow servers', { concurrency: true }, () => {
  test('a wait before the first byte is response time, and one after it is download time', async (t) => {
    const { one } = await site(t, (_, response) => {
      setTimeout(() => response.write('a'), 300);
      setTimeout(() => response.end(CONTENT), 900);
    });
    const { response, download, total, bytes, throughput } = await one();
    assert.ok(response >= 295 && total >= 895 && download > 0, `${response} and ${download}`);
    assert.ok(Math.abs(response + download - total) < 1e-6);
    assert.ok(Math.abs(throughput / (bytes / 1e6 / (download / 1000)) - 1) < 1e-9);
  });

  test('the time limit covers a stalled download, and a lookup that is sent only once', async (t) => {
    const { one, destination } = await site(t, (_, response) => response.write('a'));
    const silent = createSocket('udp4');
    t.after(() => void silent.close());
    await once(silent.bind(0, '127.0.0.1'), 'listening');
    let queries = 0;
    silent.on('message', () => queries++);
    const nameServer = { address: '127.0.0.1', port: silent.address().port };
    const failed = await Promise.all([
      one({ timeoutMs: 2000 }),
      one({ timeoutMs: 2000, destination: { ...destination, nameServer } }),
    ]);
    assert.deepEqual(
      failed.map(({ error }) => error),
      ['download: timed out after 2000 ms', 'lookup: timed out after 2000 ms'],
    );
    assert.equal(queries, 1);
  });

  test('the built generator warns when it runs out of descriptors, and does not blame the name server', async (t) => {
    const { load } = await site(t, () => undefined);
    const main = join(import.meta.dirname, '../lab/harness/generator-main.ts');
    const asked = JSON.stringify(load({ arrivals: batchArrivals(400, 400), timeoutMs: 2000 }));
    const output = await outputOf('prlimit', ['--nofile=200', process.execPath, main, asked]);
    const { requests, warning } = JSON.parse(output);
    assert.match(warning, /of 400 clients failed because it ran out of file descriptors.*ulimit -n/);
    assert.deepEqual(
      requests.filter(({ error }) => !/EMFILE|timed out/.test(error)),
      [],
    );
  });
});

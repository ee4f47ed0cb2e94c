import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { after, before, test } from 'node:test';
import dockerModule from '../../agent/drivers/docker/index.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { guestSpec } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { startDockerAgent } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';
import { reach } from './harness/reach.ts';

let lab;
let host;
let agent;
let client;
async function startAgent() {
  agent = await startDockerAgent(host);
  const { url, tokenFile, fingerprint } = agent.started;
  const port = await reach(lab.client, host.address, Number(new URL(url).port));
  const token = readFileSync(tokenFile, 'utf8').trim();
  client?.close();
  client = new AgentClient({ url: `https://127.0.0.1:${port}`, token, fingerprint });
}
before(async () => {
  lab = await startLab({ hosts: 1 });
  [host] = lab.hosts;
  await Promise.all([startAgent(), host.docker('pull', lab.nginxImage)]);
});
after(() => {
  client.close();
  return lab.close();
});

async function open(t, agentId) {
  const driver = await (await dockerModule.detect({ dockerSocket: host.socket }))({
    agentId,
    imagesInUse: () => [],
    warn: console.warn,
  });
  t.after(async () => {
    for (const { id } of await driver.list()) await driver.remove(id, 0);
    driver.close();
  });
  return driver;
}
let launches = 0;
function start(driver, id, changes) {
  const spec = guestSpec({ runtime: 'docker', image: lab.nginxImage, command: undefined, port: 80, ...changes });
  return driver.start({ id, address: driver.subnet.addresses[launches++], spec });
}
const volumes = async () => (await host.docker('volume', 'ls', '-q')).split('\n').filter(Boolean);
const containers = async () => (await host.containers('--all')).split('\n').filter(Boolean);
const inVolume = (source, script) =>
  host.docker('run', '--rm', '--network=none', '-v', `${source}:/v`, '-w', '/v', lab.nginxImage, 'sh', '-c', script);
const copy = (source) => ({ source, image: lab.nginxImage });

test('scratch space is new for each instance and goes with it, and a named volume stays', async (t) => {
  const driver = await open(t, 'first');
  const command = ['sh', '-c', 'ls /scratch; touch /scratch/old; echo x >>/kept/lines; wc -l </kept/lines'];
  for (const [at, id] of ['one', 'two'].entries()) {
    await start(driver, id, { scratch: ['/scratch'], volumes: ['kept:/kept'], command });
    await driver.exited(id, t.signal);
    assert.equal(await driver.logs(id, 5), `${at + 1}\n`);
    assert.equal((await volumes()).length, 2);
    await driver.remove(id);
    assert.deepEqual(await volumes(), ['kept']);
  }
});

test('an exclusive instance does not start beside another agent’s, running or paused', async (t) => {
  const [first, second] = [await open(t, 'first'), await open(t, 'second')];
  const path = join(host.dir, 'bound');
  await start(first, 'running', { volumes: ['db:/data'] });
  await start(first, 'paused', { volumes: [`${path}:/data`] });
  await first.pause('paused');
  await Promise.all([
    assert.rejects(
      start(second, 'a', { volumes: ['db:/elsewhere'], exclusive: true }),
      /edgetide-running-first still has the volume db, which only one may write/,
    ),
    assert.rejects(start(second, 'b', { volumes: [`${path}/:/data`], exclusive: true }), /edgetide-paused-first still/),
    start(second, 'reader', { volumes: ['db:/data:ro', 'own:/own'], exclusive: true }),
  ]);
  assert.deepEqual(await second.list(), [{ id: 'reader', running: true }]);
});

test('an exclusive instance starts once the one that is stopping has ended', async (t) => {
  const driver = await open(t, 'first');
  const slow = 'trap "sleep 4; echo stopped >>/v/log; exit" TERM; echo started >>/v/log; cat /v/log; sleep 600 & wait';
  const spec = { volumes: ['turns:/v'], exclusive: true, command: ['sh', '-c', slow] };
  await start(driver, 'old', spec);
  await until('it runs', () => driver.logs('old', 1));
  await Promise.all([driver.remove('old'), start(driver, 'new', spec)]);
  assert.equal(await until('it runs', () => driver.logs('new', 5)), 'started\nstopped\nstarted\n');
});

test('of four exclusive instances that two agents start at once, one runs', async (t) => {
  const drivers = [await open(t, 'first'), await open(t, 'second')];
  const starts = [0, 1, 2, 3].map((at) => start(drivers[at % 2], `r${at}`, { volumes: ['raced:/v'], exclusive: true }));
  const refusals = (await Promise.allSettled(starts)).flatMap(({ reason }) => reason?.kind ?? []);
  assert.deepEqual(refusals, ['conflict', 'conflict', 'conflict']);
  assert.equal((await containers()).length, 1);
});

test('a new volume that the image’s own would hide is refused, and one that has been used is not', async (t) => {
  const driver = await open(t, 'first');
  const base = await host.docker('create', lab.nginxImage);
  await host.docker('commit', '--change', 'VOLUME /var/lib/db/data', base, 'hiding');
  await host.docker('rm', base);
  const spec = { image: 'hiding', exclusive: true };
  await assert.rejects(start(driver, 'a', { ...spec, volumes: ['new:/var/lib/db'] }), /as new:\/var\/lib\/db\/data/);
  await start(driver, 'b', { ...spec, volumes: ['new:/var/lib/db/data'] });
  await host.docker('volume', 'create', 'used');
  await start(driver, 'c', { ...spec, volumes: ['used:/var/lib/db'] });
});

test('a copy of a volume or a host’s path keeps owners, modes and links, and overwrites nothing', async () => {
  const fill = `mkdir -p d/${'long'.repeat(40)}; echo row >d/f; ln d/f hard; ln -s d/f soft; chown -R 70:71 .; chmod 700 .; chmod 4750 d/f`;
  const list = `find . | sort | xargs stat -c '%N %u:%g %a %h'; cat soft`;
  const listed = await inVolume('origin', `${fill}; ${list}`);
  const path = join(host.dir, 'moved');
  for (const [from, to] of [
    ['origin', path],
    [path, 'arrived'],
  ]) {
    assert.ok((await client.importVolume(copy(to), await client.exportVolume(copy(from)))) > 0);
    assert.equal(await inVolume(to, list), listed);
  }
  await inVolume('large', 'head -c 30000000 /dev/urandom >f');
  const refused = client.importVolume(copy('arrived'), await client.exportVolume(copy('large')));
  await assert.rejects(refused, /arrived on this host already holds data/);
  assert.equal(await inVolume('arrived', list), listed);
  await until('no container is left', async () => (await containers()).length === 0);
});

test('exporting what is missing makes nothing, and a file is no volume', async () => {
  const path = join(host.dir, 'missing');
  for (const source of ['missing', path])
    await assert.rejects(client.exportVolume(copy(source)), { kind: 'not-found' });
  assert.deepEqual([await client.hasVolume('missing'), existsSync(path)], [false, false]);
  writeFileSync(path, 'text');
  await assert.rejects(client.exportVolume(copy(path)), /not a folder’s content/);
});

test('a volume is neither deleted nor copied while it is written, and a host’s path is never deleted', async () => {
  const user = await host.docker('run', '-d', '--name', 'user', '-v', 'busy:/v', lab.nginxImage);
  await assert.rejects(client.deleteVolume('busy'), /The container user uses the volume busy/);
  await assert.rejects(client.exportVolume(copy('busy')), /The container user uses the volume busy/);
  await host.docker('rm', '-f', user);
  assert.equal(await client.hasVolume('busy'), true);
  assert.deepEqual([await client.deleteVolume('busy'), await client.deleteVolume('busy')], [true, false]);
  const path = join(host.dir, 'precious');
  mkdirSync(path);
  await assert.rejects(client.deleteVolume(path), /is a path on the host/);
  await assert.rejects(client.deleteVolume('../containers'), { kind: 'invalid' });
  assert.ok(existsSync(path));
});

test('an import that is cut, broken off or outlives its agent leaves no volume', async () => {
  await inVolume('sample', 'echo one >a; head -c 200000 /dev/urandom >b');
  const tar = await buffer(await client.exportVolume(copy('sample')));
  const importing = (bytes) => client.importVolume(copy('half'), Readable.from([bytes]));
  // The first cut is between two files, where Docker sees nothing wrong.
  for (const bytes of [tar.subarray(0, 1536), tar.subarray(0, 100_000), Buffer.alloc(4096, 'x'), Buffer.alloc(0)]) {
    await assert.rejects(importing(bytes), /The copy into half failed: .*Nothing of it was kept/);
    assert.equal(await client.hasVolume('half'), false);
  }
  const breakOff = (stream) => stream.destroy(new Error('the link was cut'));
  for (const interrupt of [breakOff, () => agent.stop('SIGKILL').then(startAgent)]) {
    const stream = new PassThrough();
    stream.write(tar.subarray(0, 100_000));
    const failed = assert.rejects(client.importVolume(copy('half'), stream));
    await until('it is half filled', () => existsSync(join(host.dir, 'docker/volumes/half/_data/a')));
    await interrupt(stream);
    await failed;
    await until('the volume has gone', async () => !(await client.hasVolume('half')));
  }
  assert.deepEqual(await containers(), []);
  assert.equal(await importing(tar), tar.length);
});

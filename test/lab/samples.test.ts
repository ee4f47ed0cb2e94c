import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { batchArrivals } from '../../evaluation/experiment/load.ts';
import { sampleBuild } from '../../evaluation/experiment/samples/builds.ts';
import { tableOf } from '../dns-lb/client.ts';
import { assertServesSample } from '../experiment/sample-contract.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { startLab } from './harness/lab.ts';
import { startNameServer } from './harness/remote-name-server.ts';
import { requirePrograms } from './harness/requirements.ts';

requirePrograms('curl', 'tc');
const lab = await startLab({ hosts: 1 });
after(() => lab.close());
const { client, core } = lab;
const [host] = lab.hosts;
const registry = `${lab.registry}/lab`;
const SIZE = 5;

async function pushImages(...flags) {
  const args = [BIN, 'experiment', 'images', registry, '--plain-http', '--json', ...flags];
  return JSON.parse(await core.output(process.execPath, args, { env: { XDG_CONFIG_HOME: core.dir } })).images;
}

const pushed = await pushImages('--size', '0.5', String(SIZE));
await host.docker('network', 'create', `--subnet=${host.subnet}`, '--ipv6', '--subnet=fd78::/64', 'samples');
const addresses = { nginx: host.subnet.replace('0/24', '10'), flask: host.subnet.replace('0/24', '11') };
const table = tableOf({ nginx: [addresses.nginx], flask: [addresses.flask] });
const names = await startNameServer(core, { zone: 'edge.test', address: core.address, port: 5300, ttl: 0 }, table);

/** Within the least that the samples are said to need. */
async function start(t, sample, port = undefined) {
  const id = await host.docker(
    ...['run', '--detach', '--cpus=1', '--memory=64m', '--memory-swap=64m', '--network=samples'],
    ...[`--ip=${addresses[sample]}`, ...(port ? [`--env=EDGETIDE_PORT=${port}`] : [])],
    sampleBuild(sample, SIZE, registry).image,
  );
  t.after(() => host.docker('rm', '--force', id));
  const url = `http://${addresses[sample]}:${port ?? 80}`;
  const body = join(client.dir, 'body');
  const curl = (path, ...flags) => client.run('curl', ['--silent', '--noproxy', '*', '-o', body, ...flags, url + path]);
  await until(`${sample} answers`, async () => (await curl('/healthz')).code === 0, 30_000, 100);

  const get = async (path, range) => {
    const { stdout } = await curl(path, '-w', '%{http_code}', ...(range ? ['-H', `Range: ${range}`] : []));
    return { status: Number(stdout), body: readFileSync(body) };
  };
  const play = async (arrivals, path = '/content') => {
    const nameServer = { address: names.address, port: names.port };
    const destination = { nameServer, name: `${sample}.edge.test`, port: port ?? 80, path };
    const load = JSON.stringify({ destination, arrivals, timeoutMs: 100_000 });
    const main = join(import.meta.dirname, 'harness/generator-main.ts');
    return JSON.parse(await client.output(process.execPath, [main, load])).requests;
  };
  return { id, curl, get, play };
}

test('an image is its sample’s base and its content, and a second build has the same digest', async (t) => {
  t.diagnostic(pushed.map(({ sample, size, bytes }) => `${sample} with ${size} MB: ${bytes} bytes`).join('; '));
  assert.deepEqual(
    pushed.map(({ image }) => image.slice(registry.length)),
    ['/edgetide-nginx:0.5mb', '/edgetide-nginx:5mb', '/edgetide-flask:0.5mb', '/edgetide-flask:5mb'],
  );
  assert.deepEqual(await pushImages('--size', '0.5'), [pushed[0], pushed[2]]);
  const layers = [];
  for (const { reference } of pushed.slice(0, 2)) {
    await host.docker('pull', reference);
    layers.push(JSON.parse(await host.docker('inspect', '--format={{json .RootFS.Layers}}', reference)));
  }
  assert.deepEqual([layers[0].length, layers[1].length, layers[0][0]], [2, 2, layers[1][0]]);
  assert.ok(Math.abs(pushed[1].bytes - pushed[0].bytes - 4_500_000) < 5000);
});

for (const sample of ['nginx', 'flask']) {
  test(`${sample} serves its content to 30 clients within 64 MiB, and SIGTERM stops it`, async (t) => {
    const { id, get, play } = await start(t, sample, 8080);
    await assertServesSample(get, SIZE);
    assert.equal((await get('/missing')).status, 404);
    assert.deepEqual(
      (await play(batchArrivals(30, 0))).map(({ bytes, error }) => [bytes, error]),
      Array(30).fill([SIZE * 1e6, undefined]),
    );
    await host.docker('stop', '--time=20', id);
    // It would be 137 if Docker had had to kill it.
    assert.equal(await host.docker('inspect', '--format={{.State.ExitCode}} {{.State.OOMKilled}}', id), '0 false');
  });
}

test('the images listen on port 80 by default, and on IPv6 when their address is one', async (t) => {
  for (const [i, sample] of ['nginx', 'flask'].entries()) {
    const address = `fd78::1${i}`;
    const place = ['--network=samples', `--ip6=${address}`, `--env=EDGETIDE_ADDRESS=${address}`];
    const id = await host.docker('run', '--detach', ...place, sampleBuild(sample, SIZE, registry).image);
    t.after(() => host.docker('rm', '--force', id));
    const ask = () =>
      host.run('curl', ['--silent', '--noproxy', '*', '--max-time', '2', `http://[${address}]/healthz`]);
    await until(`${sample} answers`, async () => (await ask()).stdout === 'ok\n', 30_000, 100);
  }
});

test('the generator’s times agree with curl’s within 10% on a shaped link', async (t) => {
  const { curl, play } = await start(t, 'nginx');
  const shape = (machine, rate, burst) =>
    machine.output('tc', ['qdisc', 'add', 'dev', 'eth0', 'root', 'tbf', 'rate', rate, 'burst', burst, 'limit', '8mb']);

  // A slow link makes TCP send again, and the next client must not queue behind those copies.
  async function rest() {
    const queued = async () =>
      JSON.parse(await client.output('tc', ['-s', '-j', 'qdisc', 'show', 'dev', 'eth0']))[0].qlen;
    await until('the link is idle', async () => (await queued()) === 0);
    // Its bucket fills in 200 ms.
    await sleep(300);
  }

  async function compare(path, measures) {
    const [ours, curls] = [[], []];
    for (let round = 0; round < 2; round++) {
      await rest();
      ours.push(...(await play([0], path)));
      await rest();
      const timing = JSON.parse((await curl(path, '-w', '%{json}')).stdout);
      const response = (timing.time_starttransfer - timing.time_namelookup) * 1000;
      const download = (timing.time_total - timing.time_starttransfer) * 1000;
      curls.push({
        response,
        download,
        total: response + download,
        throughput: timing.size_download / 1000 / download,
      });
    }
    // The quicker of each, since a busy machine can only add time.
    const [our, their] = [ours, curls].map((all) => all.toSorted((a, b) => a.total - b.total)[0]);
    for (const measure of measures) {
      const figures = `${measure}: ${our[measure].toFixed(3)}, and curl ${their[measure].toFixed(3)}`;
      t.diagnostic(figures);
      assert.ok(Math.abs(our[measure] / their[measure] - 1) < 0.1, figures);
    }
    return their;
  }

  await shape(host, '16mbit', '64kb');
  assert.ok((await compare('/content', ['download', 'total', 'throughput'])).throughput < 2.1, 'the link is shaped');
  // A response time of a few milliseconds is all noise, so this sends a long request up a slow link.
  await shape(client, '64kbit', '1600');
  assert.ok((await compare(`/healthz?${'x'.repeat(7000)}`, ['response'])).response > 600, 'the link is shaped');
});

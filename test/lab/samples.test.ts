import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { batchArrivals } from '../../experiment/generator/arrivals.ts';
import { sampleBuild } from '../../experiment/samples/builds.ts';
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
await host.docker(
  'network',
  'create',
  `--subnet=${host.subnet}`,
  '--opt=com.docker.network.bridge.enable_ip_masquerade=false',
  'samples',
);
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
  const play = async (arrivals) => {
    const nameServer = { address: names.address, port: names.port };
    const destination = { nameServer, name: `${sample}.edge.test`, port: port ?? 80, path: '/content' };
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

test('the generator’s times agree with curl’s within 10% on a shaped link', async (t) => {
  const { curl, play } = await start(t, 'nginx');
  const shaping = ['root', 'tbf', 'rate', '16mbit', 'burst', '64kb', 'limit', '8mb'];
  await host.output('tc', ['qdisc', 'add', 'dev', 'eth0', ...shaping]);
  const [ours, curls] = [[], []];
  for (let round = 0; round < 2; round++) {
    ours.push(...(await play([0])));
    const timing = JSON.parse((await curl('/content', '-w', '%{json}')).stdout);
    const [response, total] = [timing.time_starttransfer, timing.time_total].map(
      (seconds) => (seconds - timing.time_namelookup) * 1000,
    );
    const download = total - response;
    curls.push({ response, download, total, throughput: timing.size_download / 1000 / download });
  }

  // The quicker of each, since a busy machine can only add time.
  const [our, their] = [ours, curls].map((all) => all.toSorted((a, b) => a.total - b.total)[0]);
  for (const measure of ['response', 'download', 'total', 'throughput']) {
    t.diagnostic(`${measure}: ${our[measure].toFixed(2)}, and curl ${their[measure].toFixed(2)}`);
  }
  assert.ok(their.throughput < 2.1, 'the link is shaped');
  for (const measure of ['download', 'total', 'throughput']) {
    assert.ok(Math.abs(our[measure] / their[measure] - 1) < 0.1, measure);
  }
});

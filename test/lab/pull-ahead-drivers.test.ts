import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { connectToEngine } from '../../agent/drivers/docker/engine.ts';
import { checkSpareDisk, pullIfMissing } from '../../agent/drivers/docker/images.ts';
import { pullIntoCache } from '../../agent/guests/images.ts';
import { Puller } from '../../agent/pull-ahead/puller.ts';
import { NEVER, newCache, XEN } from '../repository/fake-registry.ts';
import { realRegistry } from '../repository/real-registry.ts';
import { until } from '../support/until.ts';
import { startLab } from './harness/lab.ts';

const secure = await realRegistry();

function pullerOf(t, driver) {
  const puller = new Puller([driver], { announce() {}, warn() {} });
  t.after(() => puller.close());
  return { puller, reaches: (state) => until(`it is ${state}`, () => puller.reports()[0].state === state) };
}

test('on a slow link Docker drops a background pull for another deploy, and shares it with its own', async (t) => {
  const lab = await startLab({ hosts: 1 });
  t.after(() => lab.close());
  const [host] = lab.hosts;
  const publish = async (name, bytes) => {
    const image = `${lab.registry}/${name}:1`;
    writeFileSync(join(host.dir, name), randomBytes(bytes));
    await host.output('tar', ['-cf', join(host.dir, 'image.tar'), '-C', host.dir, name]);
    await host.docker('import', join(host.dir, 'image.tar'), image);
    await host.docker('push', image);
    await host.docker('rmi', image);
    return image;
  };
  const [large, small] = [await publish('large', 20e6), await publish('small', 1e5)];
  const shape = (...args) => lab.core.output('tc', ['qdisc', ...args]);
  await shape('add', 'dev', 'to-host1', 'root', 'tbf', 'rate', '2mbit', 'burst', '32kb', 'latency', '50ms');

  const { docker } = await connectToEngine(host.socket);
  const downloading = { ahead: 0, deploy: 0 };
  const pull = ({ image }, signal, options) => {
    const onProgress = ({ total }) => {
      if (total > 10e6) downloading[options.ahead ? 'ahead' : 'deploy']++;
    };
    return pullIfMissing(docker, image, signal, { ...options, onProgress });
  };
  const driver = { runtime: 'docker', pull };
  const { puller, reaches } = pullerOf(t, driver);
  const flows = async (who) => {
    const before = downloading[who];
    await until(`the large image flows for ${who}`, () => downloading[who] > before);
  };
  puller.want({ images: [{ runtime: 'docker', image: large }], logins: [] });
  await flows('ahead');

  await assert.rejects(puller.pullNow(driver, `${lab.registry}/misspelt:1`, NEVER), /Cannot pull/);
  assert.equal(puller.reports()[0].state, 'pulling');
  assert.equal(await puller.pullNow(driver, small, NEVER), 'pulled');
  assert.equal(puller.reports()[0].state, 'waiting');

  await flows('ahead');
  const deployed = puller.pullNow(driver, large, NEVER);
  await flows('deploy');
  await shape('del', 'dev', 'to-host1', 'root');
  assert.equal(await deployed, 'pulled');
  await reaches('held');
  const downloads = await until('the registry has logged the whole one', () => {
    const log = readFileSync(join(lab.core.dir, 'registry.log'), 'utf8');
    const sizes = [...log.matchAll(/"GET \/v2\/large\/blobs\/\S+ \S+ 20\d (\d+)/g)].map(([, size]) => Number(size));
    return sizes.some((size) => size > 20e6) && sizes.filter((size) => size > 1e4);
  });
  assert.deepEqual(
    downloads.map((size) => size > 20e6),
    [false, true],
    'one was cut short, and one shared',
  );
});

test('a unikernel that a wrong login keeps out arrives with the right one', async (t) => {
  const { reference: image, kernel } = await secure.push('ahead:1');
  const { cache } = newCache();
  const driver = { runtime: 'xen', pull: (spec, ...rest) => pullIntoCache(cache, spec.image, XEN, ...rest) };
  const { puller, reaches } = pullerOf(t, driver);
  const want = (access) => puller.want({ images: [{ runtime: 'xen', image, login: 0 }], logins: [access] });
  want({ ...secure.access, password: 'outdated' });
  await reaches('failed');
  assert.match(puller.reports()[0].reason, /registry login/);
  assert.doesNotMatch(JSON.stringify(puller.reports()), /outdated/);
  want(secure.access);
  await reaches('held');
  assert.equal(await puller.pullNow(driver, image, NEVER), 'local');
  assert.deepEqual(readFileSync(cache.get(image, XEN).files.kernel), kernel);
});

test('Docker’s last free space is kept for deploys, unless its disk is out of sight', async () => {
  const check = (DockerRootDir) => checkSpareDisk({ info: async () => ({ DockerRootDir }) });
  // A file system with no free blocks.
  await assert.rejects(check('/proc'), /under 2(\.0)?Gi free.*docker image prune/);
  await assert.doesNotReject(check('/no/such/folder'));
});

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startSecureRegistry } from '../../lab/harness/secure-registry.ts';
import { localAgent } from '../../support/bench.ts';
import { readyCommand } from '../../support/samples.ts';
import { until } from '../../support/until.ts';
import { ALTERNATE_HANDLER } from '../harness/kubernetes.ts';
import { run } from './site.ts';

const base64 = (text) => Buffer.from(text).toString('base64');

export function podSuite(site) {
  const addRuntimeClass = (name, handler) =>
    site().cluster.apply({ apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name }, handler });

  test('the scheduler places a Pod with its labels, limits and RuntimeClass, and without the account’s token', async (t) => {
    const { open, nginx, get, kubectl, answers, cluster } = site();
    await addRuntimeClass('sandboxed', ALTERNATE_HANDLER);
    const driver = await open('placing', { runtimeClass: 'sandboxed' });
    const launch = await run(t, driver, 'web-1', nginx({ cpus: 0.25, memory: 2 ** 26 }));
    await until('it answers', () => answers(launch));
    const { metadata, spec, status } = await get('pod/edgetide-web-1-placing');
    assert.deepEqual(metadata.labels, {
      'app.kubernetes.io/managed-by': 'edgetide',
      'io.edgetide.agent': 'placing',
      'io.edgetide.instance': 'web-1',
      'io.edgetide.service': 'web',
      'io.edgetide.build': 'main',
      'io.edgetide.revision': '1',
    });
    const asked = { cpu: '250m', memory: String(2 ** 26) };
    const { limits, requests } = spec.containers[0].resources;
    assert.deepEqual({ limits, requests }, { limits: asked, requests: asked });
    assert.deepEqual([spec.runtimeClassName, spec.volumes, status.podIP], ['sandboxed', undefined, launch.address]);
    const events = await kubectl('get', 'events', `--field-selector=involvedObject.uid=${metadata.uid}`);
    assert.match(events, new RegExp(`Scheduled .* to ${cluster.nodes[0].name}`));
  });

  test('a RuntimeClass that the cluster lacks, or whose handler the node lacks, is named', async (t) => {
    const { open, nginx } = site();
    await assert.rejects(open('classless', { runtimeClass: 'kata' }), /no RuntimeClass kata\. .*get runtimeclass/);
    const driver = await open('classless');
    const withClass = (id, runtimeClass) => run(t, driver, id, nginx({ runtimeClass }));
    await assert.rejects(withClass('web-1', 'kata'), /RuntimeClass "kata" not found\. .*get runtimeclass/);
    await addRuntimeClass('gvisor', 'runsc');
    await assert.rejects(withClass('web-2', 'gvisor'), /Its node cannot make a Pod: .*"runsc".* handler/);
  });

  test('scratch space is empty, and takes writes', async (t) => {
    const driver = await site().open('scratching');
    const command = ['sh', '-c', 'touch /www/new; ls /www; sleep 1'];
    await run(t, driver, 'web-1', site().nginx({ scratch: ['/www'], command }));
    await driver.exited('web-1', t.signal);
    assert.equal(await driver.logs('web-1', 10), 'new\n');
  });

  test('secrets and files reach the program as they are, stay out of the Pod’s spec, and go with it', async (t) => {
    const { open, nginx, get, kubectl } = site();
    const driver = await open('secretive');
    const password = 'pa$$ $(EDGETIDE_PORT) "wörd"';
    const script = 'echo "$PASSWORD|$PLAIN|$0|$1"; cat /etc/app/key /etc/app/note; stat -c %a /etc/app/key; sleep 1';
    const spec = nginx({
      command: ['sh', '-c', script, '$(EDGETIDE_ADDRESS)', '$$ $(UNSET)'],
      env: { PLAIN: '$$ $(EDGETIDE_PORT)' },
      secretEnv: { PASSWORD: 'password' },
      files: { '/etc/app/key': { secret: 'key', mode: '600' }, '/etc/app/note': { text: 'a note\n' } },
    });
    await run(t, driver, 'web-1', spec, { secrets: { password: base64(password), key: base64('the key\n') } });
    assert.equal(await driver.exited('web-1', t.signal), 'exited with code 0');
    const pod = await get('pod/edgetide-web-1-secretive');
    const output = `${password}|$$ $(EDGETIDE_PORT)|${pod.status.podIP}|$$ $(UNSET)\nthe key\na note\n600\n`;
    assert.equal(await driver.logs('web-1', 10), output);
    assert.doesNotMatch(JSON.stringify(pod), /wörd|the key/);
    await driver.remove('web-1');
    assert.equal(await kubectl('get', 'pods,secrets', '--selector=io.edgetide.agent=secretive', '--output=name'), '');
  });

  test('a private image is pulled with its registry’s login, and a wrong one says why', async (t) => {
    const { open, nginx, core, nginxImage, answers } = site();
    const { host, username, password, caFile } = await startSecureRegistry(core);
    const image = `${host}/private:1`;
    await copyImage(site().cluster.nodes[0], nginxImage, image, { username, password, caFile });
    const driver = await open('private');
    const wrong = run(t, driver, 'web-1', nginx({ image }), { access: { username, password: 'wrong' } });
    await assert.rejects(wrong, new RegExp(`Cannot pull ${image}: .*401.* login`));
    const launch = await run(t, driver, 'web-2', nginx({ image }), { access: { username, password } });
    assert.equal(typeof launch.pullMs, 'number');
    await until('it answers', () => answers(launch));
  });

  test('an image that is missing, a Pod that fits no node and a program that is not there each say why', async (t) => {
    const { open, nginx, registry } = site();
    const driver = await open('failing');
    await Promise.all([
      assert.rejects(
        run(t, driver, 'web-1', nginx({ image: `${registry}/absent:1` })),
        /Cannot pull .*absent:1: .*not found/,
      ),
      assert.rejects(
        run(t, driver, 'web-2', nginx({ memory: 2 ** 50 })),
        /No node can take it: 0\/1 .* Insufficient memory\. Ask/,
      ),
      run(t, driver, 'web-3', nginx({ command: ['absent'] })),
    ]);
    assert.match(await driver.exited('web-3', t.signal), /could not be started: .*"absent".* not found/);
  });

  test('a Pod that outgrows its memory, or is evicted, is reported so', async (t) => {
    const { open, nginx, cluster } = site();
    const driver = await open('ending');
    const greedy = nginx({ memory: 2 ** 25, command: ['sh', '-c', 'sleep 1; x=x; while :; do x=$x$x; done'] });
    await Promise.all([run(t, driver, 'web-1', greedy), run(t, driver, 'web-2', nginx())]);
    const name = 'edgetide-web-2-ending';
    const file = join(cluster.control.dir, 'eviction.json');
    writeFileSync(file, JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } }));
    await cluster.kubectl('create', `--raw=/api/v1/namespaces/edgetide/pods/${name}/eviction`, `--filename=${file}`);
    assert.match(await driver.exited('web-2', t.signal), /^was evicted: Eviction API/);
    assert.match(await driver.exited('web-1', t.signal), /ran out of memory$/);
  });

  test('a cluster’s agent says that it cannot pause, and refuses a warm instance', async (t) => {
    const { open, nginx } = site();
    const agent = await localAgent({ drivers: [({ agentId }) => open(agentId)] });
    t.after(() => agent.close());
    assert.ok(agent.info.runtimes[0].lacks.includes('pause'));
    const warm = { ...readyCommand(nginx()), goal: 'warm', drainTimeout: 1 };
    assert.throws(() => agent.instances.command('web-1', warm), /cannot pause an instance\. Keep warm instances on/);
    assert.deepEqual(agent.instances.supervisors, []);
  });

  test('a start that is given up leaves no Pod', async () => {
    const { open, nginx, kubectl } = site();
    const driver = await open('hasty');
    await assert.rejects(driver.start({ id: 'web-1', address: '', spec: nginx() }, { signal: AbortSignal.abort() }));
    await driver.remove('web-1');
    assert.equal(await kubectl('get', 'pods', '--selector=io.edgetide.agent=hasty', '--output=name'), '');
  });
}

/** By the node's own containerd, in a namespace whose images the kubelet does not see. */
async function copyImage(node, from, to, { username, password, caFile }) {
  const ctr = (...args) => node.output('ctr', [`--address=${node.socket}`, '--namespace=copying', ...args]);
  await ctr('content', 'fetch', '--plain-http', from);
  await ctr('images', 'push', `--user=${username}:${password}`, `--tlscacert=${caFile}`, to, from);
}

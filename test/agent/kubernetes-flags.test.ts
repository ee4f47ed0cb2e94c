import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { detectDrivers } from '../../agent/drivers/detect.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { edgetide, launch } from '../support/command.ts';
import { scratchDir, takenPort } from '../support/scratch.ts';

const NOTE_IMPORTS = `
  import { appendFileSync } from 'node:fs';
  import { registerHooks } from 'node:module';
  registerHooks({ load: (url, context, next) => (appendFileSync(process.env.IMPORTS, url + '\\n'), next(url, context)) });`;

test('only a cluster’s agent loads the Kubernetes client', async (t) => {
  const dir = scratchDir();
  writeFileSync(join(dir, 'note.mjs'), NOTE_IMPORTS);
  const noting = (name) => ({
    env: {
      ...process.env,
      XDG_CONFIG_HOME: dir,
      NODE_OPTIONS: `--import=${join(dir, 'note.mjs')}`,
      IMPORTS: join(dir, name),
    },
  });
  const flags = ['agent', '--port', 0, '--data-dir', dir, '--runtime'];
  await (await launch(t, [...flags, 'process'], noting('plain'))).stop();
  await edgetide([...flags, 'kubernetes', '--kubeconfig', join(dir, 'absent')], noting('cluster'));
  await edgetide(['doctor', '--runtime', 'process'], noting('doctor'));
  const [plain, doctor, cluster] = ['plain', 'doctor', 'cluster'].map((name) => readFileSync(join(dir, name), 'utf8'));
  assert.match(plain, /agent\.mjs/);
  assert.match(doctor, /examine-host/);
  assert.doesNotMatch(plain + doctor, /@kubernetes/);
  assert.match(cluster, /@kubernetes\/client-node/);
});

test('the one-file agent holds no Kubernetes client, and says what to use', () => {
  const bundle = packagePath('dist/agent.mjs');
  assert.doesNotMatch(readFileSync(bundle, 'utf8'), /listNamespacedPod|KubeConfig/);
  const flags = ['--runtime', 'kubernetes', '--kubeconfig', 'absent', '--data-dir', scratchDir()];
  const { status, stderr } = spawnSync(process.execPath, [bundle, 'agent', ...flags], { encoding: 'utf8' });
  assert.equal(status, 1);
  assert.match(stderr, /has no Kubernetes client\.\sInstall the package/);
});

test('wrong flags and kubeconfigs are refused with cause and remedy, and no credential is shown', async (t) => {
  const dir = scratchDir();
  let files = 0;
  const holding = (text) => {
    const kubeconfig = join(dir, String(++files));
    writeFileSync(kubeconfig, text);
    return { kubeconfig };
  };
  const account = (server, context = {}) =>
    holding(
      JSON.stringify({
        clusters: [{ name: 'a', cluster: { server } }],
        users: [{ name: 'a', user: { token: 'hunter2' } }],
        contexts: [{ name: 'a', context: { cluster: 'a', user: 'a', ...context } }],
        'current-context': 'a',
      }),
    );
  const deaf = `https://127.0.0.1:${await takenPort(t)}`;
  const kubeconfig = join(dir, 'absent');
  for (const [settings, reason] of [
    [{}, /must be told of one cluster.* Give either --kubeconfig FILE or --in-cluster/],
    [{ kubeconfig, inCluster: true }, /Give either/],
    [{ kubeconfig, runtime: 'process' }, /only for the kubernetes runtime/],
    [{ kubeconfig, runtime: 'kubernetes,process' }, /a cluster or for its own machine, not both/],
    [{ kubeconfig, namespace: '../a' }, /DNS label.* Correct --namespace/s],
    [{ kubeconfig, runtimeClass: 'Kata!' }, /name of a RuntimeClass.* Correct --runtime-class/s],
    [{ kubeconfig, podResolver: '127.0.0.1' }, /Pods cannot look names up at "127.0.0.1"/],
    [{ kubeconfig }, /Cannot read the kubeconfig .*no such file.* Correct --kubeconfig/],
    [holding(''), /Cannot read the kubeconfig/],
    [holding('token: "hunter2\n: :'), /Cannot read the kubeconfig/],
    [holding('clusters: []'), /no current context/],
    [account(deaf, { namespace: 'A b' }), /Name another with --namespace/],
    [account(deaf), /Cannot reach Kubernetes at https:\/\/127.0.0.1:\d+: .* Check the API server/],
  ]) {
    const { message } = await detectDrivers({ runtime: 'kubernetes', ...settings }).catch((error) => error);
    assert.match(message, reason);
    assert.doesNotMatch(message, /hunter2/);
  }
});

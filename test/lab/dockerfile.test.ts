// Not covered, since the lab reaches no registry: the official base image, a real `npm ci`, and BuildKit.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { packagePath } from '../../lib/support/paths.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';
import { importNodeImage, productionModules } from './harness/node-image.ts';

test('the image serves DNS and the API, stops cleanly, and is restored from its backup', async (t) => {
  const lab = await startLab({ hosts: 1 });
  t.after(() => lab.close());
  const [host] = lab.hosts;
  const { docker } = host;
  const [base, modules] = await Promise.all([importNodeImage(host), productionModules(host.dir)]);
  const dockerfile = packagePath('deploy/Dockerfile');
  await docker('build', '--file', dockerfile, '--build-arg', `BASE=${base}`, '--tag', 'edgetide', packagePath());
  const run = (volume, ...args) =>
    docker('run', '-v', `${modules}:/opt/edgetide/node_modules:ro`, '-v', `${volume}:/data`, ...args);
  const shell = (volume, script) => run(volume, '--rm', '--entrypoint', 'sh', 'edgetide', '-ec', script);
  const ports = ['1880:1880', '53:5300/udp', '53:5300/tcp'].flatMap((pair) => ['-p', `${host.address}:${pair}`]);

  await assert.rejects(run('data', '--rm', 'edgetide'), /will not listen on 0\.0\.0\.0 without a login/);
  const token = await shell(
    'data',
    'echo "correct horse" | edgetide login set admin --password-stdin >&2; edgetide token create laptop',
  );
  await run('data', '--detach', '--name', 'first', '--health-interval', '2s', ...ports, 'edgetide');
  await until(
    'it is healthy',
    async () => (await docker('inspect', '--format', '{{.State.Health.Status}}', 'first')) === 'healthy',
    60_000,
    500,
  );
  for (const transport of ['+notcp', '+tcp']) {
    const { flags, answers } = await dig(lab.client, { address: host.address, port: 53 }, `edge.test SOA ${transport}`);
    assert.deepEqual([flags, answers.length], ['qr aa rd', 1]);
  }
  const certificate = join(host.dir, 'certificate.pem');
  await docker('cp', 'first:/data/certificate.pem', certificate);
  const status = await lab.client.output(process.execPath, [BIN, 'status', '--url', `https://${host.address}:1880`], {
    env: { EDGETIDE_TOKEN: token, EDGETIDE_CERT: certificate },
  });
  assert.match(status, /No services/);
  assert.doesNotMatch(status, /flows are not running/);

  const archive = join(host.dir, 'backup.tar.gz');
  await docker('exec', 'first', 'edgetide', 'backup', '/tmp/backup.tar.gz');
  await docker('cp', 'first:/tmp/backup.tar.gz', archive);
  await docker('stop', 'first');
  assert.equal(await docker('inspect', '--format', '{{.State.ExitCode}} {{.Config.User}}', 'first'), '0 1000:1000');
  for (const line of (await docker('logs', 'first')).split('\n')) JSON.parse(line);

  await run('new', '--rm', '--user', '0', '-v', `${archive}:/backup:ro`, 'edgetide', 'restore', '/backup');
  assert.match(await run('new', '--rm', 'edgetide', 'token', 'ls'), /^laptop /m);
  assert.doesNotMatch(await shell('new', 'ls -A /opt/edgetide'), /^(\.git|test)$/m);
});

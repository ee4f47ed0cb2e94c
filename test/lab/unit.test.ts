import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sh } from '../../cli/provision/ssh/shell.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { until } from '../support/until.ts';
import { run } from './harness/command.ts';
import { dig } from './harness/dig.ts';
import { startLab } from './harness/lab.ts';
import { requirePrograms } from './harness/requirements.ts';
import { prepareSshHost } from './harness/ssh-host.ts';
import { bootSystemd } from './harness/systemd-host.ts';

const UNITS = ['edgetide', 'edgetide-dns'].map((name) => packagePath(`deploy/${name}.service`));

test('systemd-analyze finds nothing wrong with the units', async () => {
  requirePrograms('systemd-analyze');
  // It exits with 0 after a key that it does not know, so its silence counts too.
  const verdict = await run('systemd-analyze', ['verify', '--recursive-errors=no', ...UNITS]);
  assert.deepEqual(verdict, { code: 0, stdout: '', stderr: '' });
});

test('under systemd the orchestrator takes port 53 without root, logs JSON, returns after a kill, and is followed', async (t) => {
  const lab = await startLab({ hosts: 1 });
  t.after(() => lab.close());
  const prepared = await prepareSshHost(lab.hosts[0], '', {});
  // As `npm install -g` leaves it.
  await prepared.shell(sh`mkdir /opt/package
    mount --bind -o ro ${packagePath()} /opt/package
    ln -s /opt/package/dist/cli/bin.js /usr/local/bin/edgetide`);
  const host = await bootSystemd(prepared);
  // PrivateTmp and PrivateDevices need these two, which the lab's host lacks.
  await host.shell('mount -t tmpfs tmpfs /tmp; ln -s pts/ptmx /dev/ptmx');
  const flags = `--zone edge.example.test --dns-address ${host.address} --dns-port 53 --address 0.0.0.0 --tls`;
  const asOwner = 'setpriv --reuid edgetide --regid edgetide --clear-groups env EDGETIDE_DATA_DIR=/var/lib/edgetide';
  await host.shell(`useradd --system --home-dir /var/lib/edgetide --shell /usr/sbin/nologin edgetide
    install -d -o edgetide -g edgetide -m 700 /var/lib/edgetide
    echo 'correct horse' | edgetide login set admin --password-stdin --data-dir /var/lib/edgetide
    echo 'EDGETIDE_FLAGS=${flags}' > /etc/default/edgetide
    cp /opt/package/deploy/edgetide.service /etc/systemd/system
    systemctl enable --now edgetide || { journalctl --quiet --lines 20 >&2; exit 1; }`);
  const property = (name) => host.shell(`systemctl show --property ${name} --value edgetide`);
  const journal = () => host.shell('journalctl --quiet --output cat --identifier edgetide');
  const hasStarted = (times) =>
    until('it has started', async () => {
      const text = await journal();
      assert.ok(Number(await property('NRestarts')) < times, text);
      return text.match(/"event":"started"/g)?.length === times;
    });

  await hasStarted(1);
  const { answers } = await dig(lab.client, { address: host.address, port: 53 }, 'ns.edge.example.test A');
  assert.equal(answers[0].data, host.address);
  assert.equal(await host.shell(`stat -c %U /var/lib/edgetide/fleet.db`), 'edgetide');

  await host.shell('systemctl kill --signal KILL edgetide');
  await hasStarted(2);
  assert.match(await host.shell(`${asOwner} edgetide status`), /No services/);

  const extra = { address: host.address, port: 54 };
  await host.shell(`install -m 644 /var/lib/edgetide/certificate.pem /etc/edgetide-dns.pem
    echo 'EDGETIDE_FLAGS=--name two --url https://${host.address}:1880 --dns-address ${extra.address} --dns-port ${extra.port}
EDGETIDE_CERT=/etc/edgetide-dns.pem' > /etc/default/edgetide-dns
    echo "EDGETIDE_TOKEN=$(${asOwner} edgetide token create dns-two --name-server)" >> /etc/default/edgetide-dns
    cp /opt/package/deploy/edgetide-dns.service /etc/systemd/system
    systemctl enable --now edgetide-dns || { journalctl --quiet --lines 20 >&2; exit 1; }`);
  await until('the extra name server has stored its table', async () => {
    const said = await host.shell('journalctl --quiet --output cat --unit edgetide-dns');
    assert.equal(await host.shell('systemctl show --property NRestarts --value edgetide-dns'), '0', said);
    return (await host.shell('cat /var/lib/edgetide-dns/table.json || true')).includes('two.ns');
  });
  assert.equal((await dig(lab.client, extra, 'edge.example.test NS')).answers.length, 2);
  await host.shell('systemctl stop edgetide');
  assert.equal(await property('Result'), 'success');
  await until('it says that it has stopped', async () => (await journal()).includes('"event":"stopped"'));
  for (const line of (await journal()).split('\n')) JSON.parse(line);
});

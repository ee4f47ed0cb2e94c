import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { nodeBuildFor } from '../../../cli/provision/node.ts';
import { sh } from '../../../cli/provision/ssh/shell.ts';
import { outputOf } from './command.ts';
import { isListening, startDaemon } from './daemon.ts';
import type { Machine } from './machine.ts';
import type { SshHost } from './ssh-host.ts';

/** Serves the Node.js that runs this test, packed as an official build, where a lab operator looks for one. */
export async function startNodeMirror(machine: Machine): Promise<void> {
  const { version, name } = nodeBuildFor({ machine: await outputOf('uname', ['-m']), bits: '64', musl: false });
  const root = join(machine.dir, 'mirror');
  mkdirSync(join(root, version, name, 'bin'), { recursive: true });
  symlinkSync(process.execPath, join(root, version, name, 'bin', 'node'));
  const pack = sh`cd ${root}/${version}; tar -chf - ${name}/bin/node | gzip -1 > ${name}.tar.gz; sha256sum *.gz > SHASUMS256.txt`;
  await outputOf('sh', ['-ec', pack]);
  await startDaemon(machine, {
    name: 'mirror',
    command: ['busybox', 'httpd', '-f', '-p', '127.0.0.1:8099', '-h', root],
    isReady: () => isListening(machine, '127.0.0.1', 8099),
  });
}

/** Takes HAProxy off the host, and leaves it as the one package in the host's only apt source. */
export async function leaveHaproxyToApt(host: SshHost): Promise<void> {
  await host.shell(String.raw`mkdir -p /opt/apt/package/DEBIAN /opt/apt/package/usr/sbin
    cd /opt/apt
    mv /usr/sbin/haproxy package/usr/sbin
    printf 'Package: haproxy\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: HAProxy\n' > package/DEBIAN/control
    dpkg-deb --build -Znone package haproxy.deb
    cp package/DEBIAN/control Packages
    printf 'Filename: ./haproxy.deb\nSize: %s\nSHA256: %s\n' $(stat -c %s haproxy.deb) $(sha256sum < haproxy.deb | cut -c 1-64) >> Packages
    rm -rf /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/* /var/lib/dpkg/info/haproxy.*
    sed -i '/^Package: haproxy$/,/^$/d' /var/lib/dpkg/status
    echo 'deb [trusted=yes] file:/opt/apt ./' > /etc/apt/sources.list`);
}

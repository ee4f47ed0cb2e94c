import { existsSync, readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { sh } from '../../../cli/provision/ssh/shell.ts';
import { isListening, startDaemon } from './daemon.ts';
import { requirePrograms } from './requirements.ts';
import { type SshHost, sshdCommand } from './ssh-host.ts';

// It may not load modules, set the clock, reboot, or reach the kernel's log or audit.
const WITHHELD = '-sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-audit_control,-audit_read';

/**
 * Boots a real systemd as process 1 of a prepared host, with only a journal and sshd. It has its own processes, cgroups,
 * /dev and /run, and cannot write /proc/sys, /sys or this machine's files. Docker stays outside it.
 */
export async function bootSystemd(host: SshHost): Promise<SshHost> {
  requirePrograms('systemd-analyze', 'unshare');
  const units = join(host.dir, 'units');
  await mkdir(units);
  for (const [name, text] of Object.entries(unitsFor(host))) await writeFile(join(units, name), `${text}\n`);
  const tree = existsSync('/sys/fs/cgroup/cgroup.procs') ? '/sys/fs/cgroup' : '/sys/fs/cgroup/unified';
  const cgroup = join(tree, basename(dirname(host.dir)), `${host.name}-systemd`);
  await mkdir(cgroup, { recursive: true });

  const enter = sh`echo $$ > ${cgroup}/cgroup.procs
    exec nsenter --mount=${host.mounts} unshare --mount --propagation private --pid --cgroup --uts --ipc --fork \
      sh -ec ${bootScript(host, units)}`;
  const outer = await startDaemon(host, {
    name: 'systemd',
    command: ['sh', '-ec', enter],
    isReady: () => isListening(host, host.address, 22),
  });
  const init = readFileSync(`/proc/${outer.pid}/task/${outer.pid}/children`, 'utf8').trim();
  const inside = ['--target', init, '--mount', '--pid', '--uts', '--ipc', '--cgroup'];
  const shell = (script: string): Promise<string> => host.output('nsenter', [...inside, 'sh', '-ec', script]);
  return {
    ...host,
    shell,
    /** As the host itself numbers it. */
    agentPid: async () => Number(await shell('systemctl show --property MainPID --value edgetide-agent')),
    killAgent: async () => void (await shell('systemctl kill --kill-who main --signal KILL edgetide-agent')),
    startAgent: async () => void (await shell('/opt/edgetide/control start')),
  };
}

function bootScript({ name, socket }: SshHost, units: string): string {
  return sh`mount -t proc proc /proc
    for path in /proc/sys /proc/sysrq-trigger; do [ ! -e $path ] || mount --bind -o ro $path $path; done
    mount -t sysfs -o ro sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir /run/sshd /run/dev
    ln -s ${socket} /run/docker.sock
    mount -t tmpfs -o mode=755 tmpfs /run/dev
    for device in null zero full random urandom tty; do cp -a /dev/$device /run/dev; done
    mount --move /run/dev /dev
    mount --bind ${units} /lib/systemd/system
    for path in /etc/systemd /lib/systemd/system-generators /lib/systemd/system-environment-generators; do
      [ ! -d $path ] || mount -t tmpfs -o mode=755 tmpfs $path
    done
    mkdir /etc/systemd/system
    printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n' > /etc/systemd/journald.conf
    echo ${name} > /etc/hostname
    hostname ${name}
    mount -o remount,bind,ro /
    exec env -i container=edgetide-lab setpriv --bounding-set ${WITHHELD} /lib/systemd/systemd --unit=lab.target`;
}

function unitsFor(host: SshHost): Record<string, string> {
  const early = '[Unit]\nDefaultDependencies=no';
  return {
    'lab.target': '[Unit]\nWants=multi-user.target sshd.service systemd-journald.service',
    'multi-user.target': '[Unit]\nRequires=basic.target',
    'basic.target': '[Unit]\nRequires=sysinit.target',
    'sysinit.target': early,
    'sshd.service': `[Unit]\nAfter=systemd-journald.service\n[Service]\nExecStart=${sshdCommand(host).join(' ')}`,
    'systemd-journald.service': `${early}\n[Service]\nType=notify\nStandardOutput=null\nExecStart=/lib/systemd/systemd-journald`,
  };
}

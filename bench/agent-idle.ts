// The memory and CPU of an idle agent with the Docker driver, beside a Nomad client and a Node.js that does nothing.
// Needs root, the lab's packages, a build, and the path of `nomad` as its argument.
import type { ChildProcess } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { packagePath } from '../support/paths.ts';
import { isListening, startDaemon } from '../test/lab/harness/daemon.ts';
import { type DockerHost, startLab } from '../test/lab/harness/lab.ts';

const SETTLE_MS = 30_000;
const WATCH_SECONDS = 60;
const BIN = packagePath('dist/cli/bin.js');

const nomad = resolve(process.argv[2] ?? '');
if (!process.argv[2] || !existsSync(nomad)) {
  console.error('Give the path of the nomad program.');
  process.exit(1);
}

function residentMegabytes({ pid }: ChildProcess): number {
  return (Number(/^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6;
}

/** Of all its threads, and to the nanosecond, where /proc/PID/stat counts in hundredths of a second. */
function cpuSeconds({ pid }: ChildProcess): number {
  const ofThread = (id: string): number => parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'utf8'), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, id) => sum + ofThread(id), 0) / 1e9;
}

function startServer(host: DockerHost, name: string, port: number, command: string[]): Promise<ChildProcess> {
  return startDaemon(host, { name, command, isReady: () => isListening(host, '127.0.0.1', port) });
}

async function startAgent(host: DockerHost, program: string, number: number): Promise<ChildProcess> {
  const [name, port] = [`agent${number}`, 7100 + number];
  const dataDir = join(host.dir, name);
  const docker = ['--runtime', 'docker', '--docker-socket', host.socket, '--subnet', `10.79.${number}.0/24`];
  const flags = ['--name', name, '--data-dir', dataDir, '--port', String(port), ...docker];
  const agent = await startServer(host, name, port, [process.execPath, program, 'agent', ...flags]);
  const access = [`http://127.0.0.1:${port}`, '--token-file', join(dataDir, 'token')];
  await host.output(process.execPath, [BIN, 'host', 'add', ...access]);
  return agent;
}

function startNomad(host: DockerHost, name: string, port: number, role: string): Promise<ChildProcess> {
  const config = join(host.dir, `${name}.hcl`);
  writeFileSync(
    config,
    `name = "${name}"
    data_dir = "${join(host.dir, name)}"
    bind_addr = "127.0.0.1"
    disable_update_check = true
    ports { http = ${port} }
    advertise {
      http = "127.0.0.1"
      rpc = "127.0.0.1"
      serf = "127.0.0.1"
    }
    consul {
      auto_advertise = false
      server_auto_join = false
      client_auto_join = false
    }
    ${role}`,
  );
  // It would otherwise make cgroups of its own for the whole machine.
  const withoutCgroups = ['unshare', '--mount', 'sh', '-c', 'umount --recursive /sys/fs/cgroup && exec "$@"', 'sh'];
  return startServer(host, name, port, [...withoutCgroups, nomad, 'agent', '-config', config]);
}

async function startNomadClient(host: DockerHost): Promise<ChildProcess> {
  await startNomad(host, 'nomad-server', 4646, 'server {\n enabled = true\n bootstrap_expect = 1\n}');
  const role = `client {
      enabled = true
      servers = ["127.0.0.1:4647"]
      network_interface = "eth0"
      options {
        "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
        "driver.allowlist" = "docker"
      }
    }
    plugin "docker" {
      config { endpoint = "unix://${host.socket}" }
    }`;
  return startNomad(host, 'nomad-client', 4656, role);
}

const lab = await startLab({ hosts: 1 });
try {
  const host = lab.hosts[0] as DockerHost;
  await startDaemon(host, {
    name: 'orchestrator',
    command: [process.execPath, BIN, 'start', '--data-dir', join(host.dir, 'fleet')],
    isReady: async () => (await host.run(process.execPath, [BIN, 'status'])).code === 0,
  });
  const peer = await startNomadClient(host);
  const subjects = Object.entries({
    'Nomad client': peer,
    'The installed bundle': await startAgent(host, packagePath('dist/agent.mjs'), 1),
    'edgetide agent': await startAgent(host, BIN, 2),
    'Node.js alone': host.spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)']),
  });
  await sleep(SETTLE_MS);
  console.log(await host.output(process.execPath, [BIN, 'host', 'ls']));
  console.log(await host.output(nomad, ['node', 'status', '-address', 'http://127.0.0.1:4646']));

  const watched = subjects.map(([name, child]) => ({ name, child, cpuBefore: cpuSeconds(child), memory: 0 }));
  for (let second = 0; second < WATCH_SECONDS; second++) {
    await sleep(1000);
    for (const each of watched) each.memory = Math.max(each.memory, residentMegabytes(each.child));
  }
  const results = watched.map((each) => ({ ...each, cpu: (cpuSeconds(each.child) - each.cpuBefore) / WATCH_SECONDS }));
  const base = results[0] as (typeof results)[number];
  for (const { name, memory, cpu } of results) {
    const memoryText = `${memory.toFixed(0)} MB at most (${(memory / base.memory).toFixed(2)} times Nomad’s)`;
    console.log(`${name}: ${memoryText}, ${(cpu * 100).toFixed(2)}% of a core (${(cpu / base.cpu).toFixed(2)} times)`);
  }
} finally {
  await lab.close();
}

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '../../../lib/client/client.ts';
import { allFinished } from '../../lab/harness/command.ts';
import { launchOn, startDockerAgent } from '../../lab/harness/deployment.ts';
import { equipLab } from '../../lab/harness/lab.ts';
import type { Machine } from '../../lab/harness/machine.ts';
import { buildNetwork } from '../../lab/harness/network.ts';
import { reach } from '../../lab/harness/reach.ts';
import { startSandbox } from '../../lab/harness/sandbox.ts';
import { BIN } from '../../support/command.ts';
import { until } from '../../support/until.ts';
import { startEtcd } from './etcd.ts';

export const INTERVAL_S = 2;

/**
 * Two Docker hosts, and three machines with a member of etcd each. Two of those run an orchestrator, behind TLS and a
 * login, and the third runs `edgetide dns`.
 */
export async function startFailoverLab() {
  const sandbox = await startSandbox();
  try {
    const network = await buildNetwork(sandbox, 4);
    const machines = network.hosts.slice(2);
    const [lab, etcd] = await Promise.all([
      equipLab(sandbox, { ...network, hosts: network.hosts.slice(0, 2) }),
      startEtcd({ machines: [network.core, ...machines] }),
    ]);
    const [agents, first] = await Promise.all([
      allFinished(lab.hosts.map((host) => startDockerAgent(host))),
      startOrchestrator(machines[0], etcd.flags),
    ]);
    await until('the first leads', async () => (await first.client.status()).leadership.role === 'leader');
    for (const { url, tokenFile, fingerprint } of agents.map(({ started }) => started)) {
      await first.command('host', 'add', url, '--token-file', tokenFile, '--fingerprint', fingerprint);
    }
    const orchestrators = [
      first,
      await startOrchestrator(machines[1], etcd.flags, await first.command('etcd', 'key', 'show')),
    ];
    return { lab, etcd, orchestrators, extraNameServer: await startExtraNameServer(lab.core, orchestrators) };
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}

async function startOrchestrator(machine: Machine, etcdFlags: string[], key?: string) {
  const { name, address } = machine;
  const dataDir = join(machine.dir, 'orchestrator');
  const url = `https://${address}:1880`;
  const env = { EDGETIDE_DATA_DIR: dataDir };
  const command = (...args) => machine.output(process.execPath, [BIN, ...args], { env });
  await machine.output(process.execPath, [BIN, 'login', 'set', 'admin', '--password-stdin'], {
    env,
    input: 'a password for the lab',
  });
  if (key) await machine.output(process.execPath, [BIN, 'etcd', 'key', 'set'], { env, input: key });
  const flags = [
    ...['--address', '0.0.0.0', '--tls', '--dns-address', address, '--dns-port', 53, '--ttl', 1],
    ...['--interval', INTERVAL_S, ...etcdFlags, '--name', name, '--advertise-url', url],
  ];
  const nearUrl = `https://127.0.0.1:${await reach(machine, '127.0.0.1', 1880)}`;
  let running;
  const orchestrator = {
    name,
    url,
    command,
    nameServer: { address, port: 53 },
    certificate: undefined,
    client: undefined,
    stop: (signal) => running.stop(signal),
    signal: (signal) => running.child.kill(signal),
    async startAgain() {
      running = await launchOn(machine, ['start', ...flags], { env });
      const { token, certificate } = JSON.parse(readFileSync(join(dataDir, 'running.json'), 'utf8'));
      Object.assign(orchestrator, { certificate, client: new Client(nearUrl, token, { certificate }) });
    },
  };
  await orchestrator.startAgain();
  return orchestrator;
}

async function startExtraNameServer(machine: Machine, orchestrators) {
  const { address } = machine;
  const certificates = join(machine.dir, 'orchestrators.pem');
  writeFileSync(certificates, orchestrators.map(({ certificate }) => certificate).join('\n'));
  const env = { EDGETIDE_TOKEN: await orchestrators[0].command('token', 'create', 'dns'), EDGETIDE_CERT: certificates };
  const urls = orchestrators.flatMap(({ url }) => ['--url', url]);
  const own = ['--name', 'extra', '--data-dir', join(machine.dir, 'dns'), '--dns-address', address, '--dns-port', 53];
  await launchOn(machine, ['dns', ...urls, ...own], { env });
  return { address, port: 53 };
}

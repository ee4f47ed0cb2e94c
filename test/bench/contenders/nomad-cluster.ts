import type { ChildProcess } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { isListening, startDaemon } from '../../lab/harness/daemon.ts';
import type { DockerHost, Machine } from '../../lab/harness/lab.ts';
import { noteVersion } from '../support/versions.ts';
import { until } from '../support/waiting.ts';

const [SERVER_PORT, CLIENT_PORT, RPC_PORT] = [4646, 4656, 4647];
/** On the server's machine. */
export const NOMAD_URL: string = `http://127.0.0.1:${SERVER_PORT}`;

// With cgroups in sight it would make its own, for the whole machine. Its state is in memory, since Edgetide's
// stores do not wait for the disk either.
const CONFINED = 'umount --recursive /sys/fs/cgroup && mount -t tmpfs tmpfs "$0" && exec "$@"';

export function findNomad(): string {
  const { NOMAD, PATH = '' } = process.env;
  const places = NOMAD ? [resolve(NOMAD)] : PATH.split(delimiter).map((folder) => resolve(folder, 'nomad'));
  const found = places.find((path) => existsSync(path));
  if (found) return found;
  const problem = NOMAD ? `NOMAD names ${NOMAD}, which does not exist` : 'Nomad is not on the PATH';
  throw new Error(`${problem}. Install it, and put it on the PATH or its path in the variable NOMAD.`);
}

function startRole(
  machine: Machine,
  name: string,
  port: number,
  settings: (state: string) => string,
): Promise<ChildProcess> {
  const [config, state] = [join(machine.dir, `${name}.hcl`), join(machine.dir, `${name}-state`)];
  mkdirSync(state);
  writeFileSync(
    config,
    `name = "${name}"
    bind_addr = "${machine.address}"
    disable_update_check = true
    addresses { http = "127.0.0.1" }
    advertise { http = "127.0.0.1" }
    ports { http = ${port} }
    consul {
      auto_advertise = false
      server_auto_join = false
      client_auto_join = false
    }
    ${settings(state)}`,
  );
  const command = ['unshare', '--mount', 'sh', '-c', CONFINED, state, findNomad(), 'agent', '-config', config];
  return startDaemon(machine, { name, command, isReady: () => isListening(machine, '127.0.0.1', port) });
}

/** A server on `core`, and a client with only the Docker driver on `host`. Resolves to the client, once it has joined. */
export async function startNomad(core: Machine, host: DockerHost): Promise<ChildProcess> {
  const ask = async (...args: string[]): Promise<string> =>
    (await core.run('env', ['-i', findNomad(), ...args, '-address', NOMAD_URL])).stdout;
  await startRole(
    core,
    'nomad-server',
    SERVER_PORT,
    (state) => `data_dir = "${state}"
    server {
      enabled = true
      bootstrap_expect = 1
    }`,
  );
  // A client that finds no leader waits many seconds before it tries again.
  await until('Nomad’s server leads', async () => /\btrue\b/.test(await ask('server', 'members')));
  noteVersion('Nomad', await ask('server', 'members', '-t={{(index . 0).Tags.build}}'));
  const client = await startRole(
    host,
    'nomad-client',
    CLIENT_PORT,
    (state) => `data_dir = "${join(host.dir, 'nomad')}"
    client {
      enabled = true
      state_dir = "${state}"
      servers = ["${core.address}:${RPC_PORT}"]
      network_interface = "eth0"
      options {
        "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
        "driver.allowlist" = "docker"
      }
    }
    plugin "docker" {
      config {
        endpoint = "unix://${host.socket}"
        disable_log_collection = true
      }
    }`,
  );
  await until('Nomad’s client has joined', async () => /\bready\b/.test(await ask('node', 'status')));
  return client;
}

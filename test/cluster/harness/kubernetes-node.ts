import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isListening, startDaemon } from '../../lab/harness/daemon.ts';
import type { RoutedMachine } from '../../lab/harness/network.ts';
import type { Credentials } from './kubernetes-credentials.ts';
import { CNI_PLUGINS, kubernetesProgram } from './kubernetes-programs.ts';

/** A second name for runc, which a RuntimeClass can give as its handler. */
export const ALTERNATE_HANDLER = 'alternate';
export const POD_BRIDGE = 'pods0';
const POD_NETWORK = 'pods';
const KUBELET_PORT = 10250;
const CGROUP_ROOT = '/sys/fs/cgroup';

/** What the kubelet sets at its start, in `setupKernelTunables`. Each holds for the whole machine. */
export const KUBELET_SYSCTLS: string[] = [
  ...['vm/overcommit_memory', 'vm/panic_on_oom', 'kernel/panic', 'kernel/panic_on_oops'],
  ...['kernel/keys/root_maxkeys', 'kernel/keys/root_maxbytes'],
];

// The kubelet, containerd and the CNI plugins write under these three folders whatever their settings say. The
// machine's sysctls are read-only, so a kubelet that sets one more than we know of fails instead.
const CONFINED = `set -e
for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
for group in fs kernel vm; do mount --bind -o ro /proc/sys/$group /proc/sys/$group; done
for sysctl in ${KUBELET_SYSCTLS.join(' ')}; do
  scratch=/run/$(basename $sysctl)
  echo 0 >$scratch
  mount --bind $scratch /proc/sys/$sysctl
done
exec "$@"`;

export interface KubernetesNode extends RoutedMachine {
  /** The Unix socket of its containerd, whose namespace for Pods is `k8s.io`. */
  socket: string;
  /** The path for `nsenter --mount=`, to see files as its kubelet does. */
  mounts: string;
  /** The folder in which the CNI plugin keeps a file for each address in use. */
  leases: string;
}

export interface NodeOptions {
  registry: string;
  /** Trusted, in case a test starts it. */
  secureRegistry: { host: string; caFile: string };
  pauseImage: string;
  cgroup: string;
  kubeconfig: string;
  credentials: Credentials;
}

/** containerd and a kubelet. The node has the machine's name, and its Pods have addresses in the machine's subnet. */
export async function startNode(machine: RoutedMachine, options: NodeOptions): Promise<KubernetesNode> {
  const socket = join(machine.dir, 'containerd.sock');
  const etc = join(machine.dir, 'etc');
  const cgroup = `${options.cgroup}/${machine.name}`;
  await mkdir(join(etc, 'cni'), { recursive: true });
  await writeFile(join(etc, 'cni/pods.conflist'), podNetwork(machine));
  await writeFile(join(etc, 'containerd.toml'), containerdConfig(machine, socket, options));
  await writeFile(join(etc, 'kubelet.json'), kubeletConfig(machine, socket, cgroup, options.credentials));
  await makeCgroup(options.cgroup, machine.name);

  const containerd = await startDaemon(machine, {
    name: 'containerd',
    command: [
      ...['unshare', '--mount', '--propagation=private', 'sh', '-c', CONFINED, 'sh'],
      ...['containerd', '--config', join(etc, 'containerd.toml')],
    ],
    isReady: () => existsSync(socket),
  });
  const mounts = `/proc/${containerd.pid}/ns/mnt`;
  await startDaemon(machine, {
    name: 'kubelet',
    command: [
      ...['nsenter', `--mount=${mounts}`, kubernetesProgram('kubelet'), `--config=${join(etc, 'kubelet.json')}`],
      ...[`--kubeconfig=${options.kubeconfig}`, `--root-dir=${join(machine.dir, 'kubelet')}`],
      ...[`--hostname-override=${machine.name}`, `--node-ip=${machine.address}`],
    ],
    isReady: () => isListening(machine, machine.address, KUBELET_PORT),
  });
  return { ...machine, socket, mounts, leases: join(machine.dir, 'leases', POD_NETWORK) };
}

/** The kubelet wants its root to exist. Under the sandbox's, every Pod goes when the sandbox does. */
async function makeCgroup(parent: string, name: string): Promise<void> {
  if (existsSync(join(CGROUP_ROOT, 'cgroup.controllers'))) {
    await mkdir(join(CGROUP_ROOT, parent, name), { recursive: true });
    const controllers = await readFile(join(CGROUP_ROOT, parent, 'cgroup.controllers'), 'utf8');
    await writeFile(join(CGROUP_ROOT, parent, 'cgroup.subtree_control'), controllers.replace(/\S+/g, '+$&'));
    return;
  }
  for (const tree of await readdir(CGROUP_ROOT))
    await mkdir(join(CGROUP_ROOT, tree, parent, name), { recursive: true });
}

function podNetwork({ subnet, dir }: RoutedMachine): string {
  const ipam = { type: 'host-local', ranges: [[{ subnet }]], dataDir: join(dir, 'leases') };
  const plugins = [{ type: 'bridge', bridge: POD_BRIDGE, isDefaultGateway: true, ipam }];
  return JSON.stringify({ cniVersion: '1.0.0', name: POD_NETWORK, plugins });
}

function containerdConfig({ dir }: RoutedMachine, socket: string, options: NodeOptions): string {
  const { registry, secureRegistry, pauseImage } = options;
  return `version = 2
root = ${JSON.stringify(join(dir, 'containerd'))}
# It would create /opt/containerd.
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = ${JSON.stringify(socket)}

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${pauseImage}"
# It would load a profile into the machine's kernel.
disable_apparmor = true
# Where root may not shield a process from the OOM killer, no Pod would start.
restrict_oom_score_adj = true
cni.bin_dir = "${CNI_PLUGINS}"
cni.conf_dir = ${JSON.stringify(join(dir, 'etc/cni'))}
registry.mirrors."${registry}".endpoint = ["http://${registry}"]
registry.configs."${secureRegistry.host}".tls.ca_file = ${JSON.stringify(secureRegistry.caFile)}
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.${ALTERNATE_HANDLER}.runtime_type = "io.containerd.runc.v2"
`;
}

function kubeletConfig(machine: RoutedMachine, socket: string, cgroup: string, credentials: Credentials): string {
  return JSON.stringify({
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    address: machine.address,
    port: KUBELET_PORT,
    tlsCertFile: credentials.certificate,
    tlsPrivateKeyFile: credentials.key,
    authentication: { x509: { clientCAFile: credentials.certificate } },
    containerRuntimeEndpoint: `unix://${socket}`,
    cgroupDriver: 'cgroupfs',
    cgroupRoot: cgroup,
    failCgroupV1: false,
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    resolvConf: '',
    volumePluginDir: join(machine.dir, 'flex-volumes'),
    // How full the machine's disk is should not decide a test.
    evictionHard: { 'memory.available': '1Mi' },
    imageGCHighThresholdPercent: 100,
  });
}

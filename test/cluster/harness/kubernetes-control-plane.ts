import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { allFinished } from '../../lab/harness/command.ts';
import { isListening, killDaemon, startDaemon } from '../../lab/harness/daemon.ts';
import type { Machine } from '../../lab/harness/machine.ts';
import { type Credentials, writeKubeconfig } from './kubernetes-credentials.ts';
import { kubernetesProgram } from './kubernetes-programs.ts';

export const API_PORT = 6443;
// Not etcd's usual ports, which a test may want for an etcd of its own.
const ETCD_PORT = 12379;
const ETCD_URL = `http://127.0.0.1:${ETCD_PORT}`;
const ETCD_PEER_URL = 'http://127.0.0.1:12380';
const CONTROLLERS = [
  ...['deployment', 'replicaset', 'namespace', 'serviceaccount', 'root-ca-cert-publisher', 'resourcequota'],
  ...['garbagecollector', 'podgc', 'clusterrole-aggregation', 'serviceaccount-token', 'horizontalpodautoscaling'],
];
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', userGroups: ['system:serviceaccounts'] }],
};

// A log in memory starts sooner, and Edgetide's stores do not wait for the disk either.
const IN_MEMORY = 'mount -t tmpfs -o mode=700 tmpfs "$0" && exec "$@"';

export interface ControlPlane {
  /** The API server's URL, for any machine of the lab. */
  server: string;
  /** The path of the administrator's kubeconfig. */
  kubeconfig: string;
  /** The path of the record of every request by a service account, as JSON lines. */
  auditLog: string;
  /** By SIGKILL. Resolves to the function that starts it again and waits until it is ready. Pods run on. */
  stopApiServer(): Promise<() => Promise<unknown>>;
  /** Compacts etcd past every resource version given out so far. It also works while the API server is down. */
  expireResourceVersions(): Promise<void>;
}

export interface ControlPlaneOptions {
  credentials: Credentials;
  /**
   * On, as in most clusters, the API server answers watches from its own memory, so that a restart expires resource
   * versions and a compaction does not. Off, it is the other way round.
   */
  watchCache: boolean;
}

/** etcd and the API server. Resolves once the latter is ready. */
export async function startControlPlane(machine: Machine, options: ControlPlaneOptions): Promise<ControlPlane> {
  const { certificate, adminToken: token } = options.credentials;
  const server = `https://${machine.address}:${API_PORT}`;
  await startEtcd(machine);
  const auditLog = join(machine.dir, 'audit.log');
  await startApiServer(machine, server, auditLog, options);
  const etcdctl = (...args: string[]): Promise<string> =>
    machine.output('env', ['-i', `PATH=${process.env.PATH}`, 'etcdctl', `--endpoints=${ETCD_URL}`, ...args]);
  return {
    server,
    auditLog,
    kubeconfig: await writeKubeconfig(machine.dir, { server, certificate, token, namespace: 'default' }),
    stopApiServer: () => killDaemon(machine, 'kube-apiserver'),
    async expireResourceVersions() {
      // A watch asks for the revision after the one it has, and a compaction keeps the revision that it names.
      await etcdctl('put', '/lab/filler', '1');
      const { header } = JSON.parse(await etcdctl('put', '/lab/filler', '2', '--write-out=json'));
      await etcdctl('compact', '--physical', String(header.revision));
    },
  };
}

async function startEtcd(machine: Machine): Promise<void> {
  const data = join(machine.dir, 'kube-etcd');
  await mkdir(data);
  await startDaemon(machine, {
    name: 'kube-etcd',
    command: [
      ...['unshare', '--mount', 'sh', '-c', IN_MEMORY, data, 'etcd', `--data-dir=${data}`],
      ...[`--listen-client-urls=${ETCD_URL}`, `--advertise-client-urls=${ETCD_URL}`],
      ...[`--listen-peer-urls=${ETCD_PEER_URL}`, `--initial-advertise-peer-urls=${ETCD_PEER_URL}`],
      `--initial-cluster=default=${ETCD_PEER_URL}`,
    ],
    isReady: () => isListening(machine, '127.0.0.1', ETCD_PORT),
  });
}

async function startApiServer(
  machine: Machine,
  server: string,
  auditLog: string,
  options: ControlPlaneOptions,
): Promise<void> {
  const { certificate, key, signingKey, users } = options.credentials;
  const auditPolicy = join(machine.dir, 'audit-policy.json');
  await writeFile(auditPolicy, JSON.stringify(AUDIT_POLICY));
  const probe = ['--disable', '--silent', '--fail', '--noproxy', '*', '--cacert', certificate, `${server}/readyz`];
  await startDaemon(machine, {
    name: 'kube-apiserver',
    command: [
      ...[kubernetesProgram('kube-apiserver'), `--etcd-servers=${ETCD_URL}`, `--watch-cache=${options.watchCache}`],
      ...[`--bind-address=${machine.address}`, `--advertise-address=${machine.address}`, `--secure-port=${API_PORT}`],
      ...[`--tls-cert-file=${certificate}`, `--tls-private-key-file=${key}`, `--cert-dir=${machine.dir}`],
      ...['--authorization-mode=RBAC', `--token-auth-file=${users}`, `--service-account-issuer=${server}`],
      ...[`--service-account-key-file=${signingKey}`, `--service-account-signing-key-file=${signingKey}`],
      ...['--service-cluster-ip-range=10.79.0.0/24', '--kubelet-preferred-address-types=InternalIP'],
      ...[`--kubelet-client-certificate=${certificate}`, `--kubelet-client-key=${key}`],
      ...[`--audit-policy-file=${auditPolicy}`, `--audit-log-path=${auditLog}`],
      // A new node would be tainted until a controller's next round, seconds later.
      '--disable-admission-plugins=TaintNodesByCondition',
    ],
    isReady: async () =>
      (await isListening(machine, machine.address, API_PORT)) && (await machine.run('curl', probe)).code === 0,
  });
}

/** The scheduler and the controller manager. Each is alone, so neither holds an election that it could lose. */
export async function startControllers(machine: Machine, kubeconfig: string, credentials: Credentials): Promise<void> {
  const { certificate, key, signingKey } = credentials;
  const start = (name: 'kube-scheduler' | 'kube-controller-manager', port: number, ...flags: string[]) =>
    startDaemon(machine, {
      name,
      command: [
        ...[kubernetesProgram(name), `--kubeconfig=${kubeconfig}`, '--leader-elect=false', ...flags],
        ...['--bind-address=127.0.0.1', `--secure-port=${port}`],
        ...[`--tls-cert-file=${certificate}`, `--tls-private-key-file=${key}`],
      ],
      isReady: () => isListening(machine, '127.0.0.1', port),
    });
  await allFinished([
    start('kube-scheduler', 10259),
    start(
      'kube-controller-manager',
      10257,
      `--controllers=${CONTROLLERS.join(',')}`,
      `--service-account-private-key-file=${signingKey}`,
      `--root-ca-file=${certificate}`,
      `--flex-volume-plugin-dir=${join(machine.dir, 'flex-volumes')}`,
    ),
  ]);
}

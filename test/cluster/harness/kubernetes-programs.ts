import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { requirePrograms } from '../../lab/harness/requirements.ts';

const PROGRAMS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kubectl'] as const;
type KubernetesProgram = (typeof PROGRAMS)[number];

export const CNI_PLUGINS = '/usr/lib/cni';

/** Looks in the folder that KUBE_BIN names, or else on the PATH. */
export function kubernetesProgram(program: KubernetesProgram): string {
  const { KUBE_BIN, PATH = '' } = process.env;
  const folders = KUBE_BIN ? [KUBE_BIN] : PATH.split(delimiter);
  const found = folders.map((folder) => resolve(folder, program)).find((path) => existsSync(path));
  if (found) return found;
  throw new Error(
    `The lab cannot find ${program} ${KUBE_BIN ? `in ${KUBE_BIN}, which KUBE_BIN names` : 'on the PATH'}. ` +
      'Run `micromamba create -p DIR -c conda-forge kubernetes-server kubernetes-client`, and set KUBE_BIN to DIR/bin.',
  );
}

export function requireKubernetes(): void {
  for (const program of PROGRAMS) kubernetesProgram(program);
  requirePrograms('etcd', 'etcdctl', 'containerd', 'runc', 'curl', 'mount', 'ss');
  if (!existsSync(resolve(CNI_PLUGINS, 'bridge'))) {
    throw new Error(
      `The lab cannot find ${CNI_PLUGINS}/bridge. On Debian, run: apt-get install containernetworking-plugins`,
    );
  }
}

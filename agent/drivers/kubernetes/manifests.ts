import type { V1EnvVar, V1Pod, V1Secret } from '@kubernetes/client-node';
import type { RegistryAccess } from '../../../lib/model/image.ts';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import { parseReference } from '../../../repository/reference.ts';
import { filesOf } from '../../configuration.ts';
import type { Launch } from '../driver.ts';
import { containerLabels, environmentOf, ownName } from '../shared.ts';

export const CONTAINER = 'instance';
export const SECURITY_CONTEXT = { seccompProfile: { type: 'RuntimeDefault' } };

// The agent answers only its instances, and learns a Pod's address up to two seconds after the Pod has begun to run.
const PATIENT_LOOKUPS = [
  { name: 'timeout', value: '2' },
  { name: 'attempts', value: '5' },
];

export interface Placing {
  agentId: string;
  architecture: string;
  runtimeClass?: string;
}

/** The kubelet fills in `$(NAME)` and reads `$$` as `$`, so every other `$` is doubled. */
export function escaped(text: string, isVariable: (name: string) => boolean = () => false): string {
  return text.replace(/\$(?:\((\w+)\))?/g, (whole, name?: string) => (name && isVariable(name) ? whole : `$${whole}`));
}

function loginFor(image: string, { username, password = '' }: RegistryAccess = {}): string | undefined {
  if (!username) return undefined;
  const { registry } = parseReference(image);
  return JSON.stringify({ auths: { [registry]: { username, password } } });
}

/** Returns an instance's Pod, and any Secret that holds its files, its secret variables and its registry's login. */
export function manifestsOf(
  launch: Launch,
  { agentId, architecture, runtimeClass }: Placing,
  access?: RegistryAccess,
): { pod: V1Pod; secret?: V1Secret } {
  const { id, spec, resolver } = launch;
  const name = ownName(id, agentId);
  const metadata = {
    name,
    labels: { 'app.kubernetes.io/managed-by': 'edgetide', ...containerLabels(launch, agentId) },
  };
  const data: Record<string, string> = {};
  // Equal contents share a key, since a Secret holds only 1 MiB.
  const keyFor = (content: string | Buffer): string => {
    const encoded = Buffer.from(content).toString('base64');
    const key = Object.keys(data).find((known) => data[known] === encoded) ?? `part-${Object.keys(data).length}`;
    data[key] = encoded;
    return key;
  };

  const variables = environmentOf(launch);
  const env = Object.entries(variables).map(([variable, value]): V1EnvVar => {
    if (variable === 'EDGETIDE_ADDRESS')
      return { name: variable, valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } };
    if (!Object.hasOwn(spec.secretEnv ?? {}, variable)) return { name: variable, value: escaped(value) };
    return { name: variable, valueFrom: { secretKeyRef: { name, key: keyFor(value) } } };
  });
  const files = filesOf(launch);
  const items = files.map(({ content, mode }, at) => ({ key: keyFor(content), path: `file-${at}`, mode }));
  const login = loginFor(spec.image ?? '', access);
  if (login) data['.dockerconfigjson'] = Buffer.from(login).toString('base64');
  // Kubernetes takes the limits for the requests, so the scheduler reserves them.
  const limits = {
    ...(spec.cpus && { cpu: `${Math.round(spec.cpus * 1000)}m` }),
    ...(spec.memory && { memory: String(spec.memory) }),
  };

  const scratch = (spec.scratch ?? []).map((mountPath, at) => ({ name: `scratch-${at}`, mountPath }));
  const volumes = [
    ...(items.length > 0 ? [{ name: 'files', secret: { secretName: name, items } }] : []),
    ...scratch.map((mount) => ({ name: mount.name, emptyDir: {} })),
  ];

  const container = {
    name: CONTAINER,
    image: spec.image,
    imagePullPolicy: 'IfNotPresent',
    // As in Docker, the image's entry point stays.
    args: spec.command?.map((word) => escaped(word, (variable) => Object.hasOwn(variables, variable))),
    env,
    resources: { limits },
    volumeMounts: [
      ...scratch,
      ...files.map(({ path }, at) => ({ name: 'files', mountPath: path, subPath: `file-${at}` })),
    ],
  };
  const pod: V1Pod = {
    metadata,
    spec: {
      containers: [container],
      volumes: volumes.length > 0 ? volumes : undefined,
      imagePullSecrets: login ? [{ name }] : undefined,
      hostname: id,
      // The fleet replaces what has ended, perhaps on another host.
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: gracePeriodOf(spec.stopTimeout),
      runtimeClassName: spec.runtimeClass ?? runtimeClass,
      nodeSelector: { 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': architecture },
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      securityContext: SECURITY_CONTEXT,
      ...(resolver && { dnsPolicy: 'None', dnsConfig: { nameservers: [resolver.address], options: PATIENT_LOOKUPS } }),
    },
  };
  const type = login ? 'kubernetes.io/dockerconfigjson' : 'Opaque';
  return { pod, secret: Object.keys(data).length > 0 ? { metadata, type, immutable: true, data } : undefined };
}

/** Returns whole seconds, and never 0, with which Kubernetes forgets a Pod that may still run. */
export function gracePeriodOf(stopSeconds: number = SERVICE_DEFAULTS.stopTimeout): number {
  return Math.max(1, Math.ceil(stopSeconds));
}

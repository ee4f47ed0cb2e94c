import { z } from 'zod';
import { capacitySchema } from './capacity.ts';
import { asText, matching, nameSchema, numberBetween, textSchema, wholeNumber } from './fields.ts';
import { fileFaults, filesSchema } from './files.ts';
import { type Labels, labelsSchema, missingLabel } from './host-labels.ts';
import { RUNTIME_FIELDS, RUNTIMES, runtimeOf } from './runtimes.ts';
import { MOST_SECRETS, secretReferenceSchema } from './secret.ts';
import { memoryBytes } from './units.ts';
import { volumesSchema } from './volume.ts';

export const runtimeClassSchema = matching(
  /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/,
  'must be the name of a RuntimeClass, such as gvisor',
);

const LEAST_MEMORY = 4 * 2 ** 20;
const MEMORY_RULE = 'must be a size of at least 4Mi, such as 256Mi or 1Gi';

const resourcesSchema = z.strictObject(
  {
    /** The most cores that an instance may use. For a unikernel it must be a whole number. */
    cpus: numberBetween(0.01, 1024).optional(),
    /**
     * The most memory that an instance may use, such as `256Mi`. It is also reserved on the host, with 64Mi more
     * for a QEMU process. The units are `Ki`, `Mi`, `Gi`, `K`, `M` and `G`, and the least size is `4Mi`. A
     * unikernel without this field gets its image's `--memory`, or else its flavour's default. A published image
     * gets 256Mi or more, by its size.
     */
    memory: z
      .string(MEMORY_RULE)
      .refine((size) => memoryBytes(size) >= LEAST_MEMORY, MEMORY_RULE)
      .optional(),
  },
  'must be a map such as {cpus: 1, memory: 256Mi}',
);

const scalarTextSchema = z.preprocess(asText, textSchema);

const COMMAND_RULE = 'must be a list of a program and its arguments, such as [nginx, -g, "daemon off;"]';

const variableSchema = matching(/^[A-Za-z_][\w.]*$/, 'must be named with letters, digits, dots and underscores');
export const plainEnvSchema = z.record(variableSchema, scalarTextSchema);

/** Those of `runFields` that reach the driver as they are written. Changing one makes a new release. */
export const verbatimFields = {
  /**
   * The program and its arguments, run with no shell. `$(NAME)` is filled in from the environment. A process
   * must have a command. In a container it replaces `CMD`, so the image's entry point stays.
   *
   * For a unikernel it replaces the image's `Cmd` or `--cmdline`, or follows it for the flavours `linux` and `custom`.
   * The limits under `env` apply. ClickOS takes no command. Rumprun takes the first word as the program's name.
   * MirageOS on PV takes only words with an `=`.
   */
  command: z.array(scalarTextSchema, COMMAND_RULE).min(1, COMMAND_RULE).optional(),
};

/** Fields that a service sets for all its builds, and that a build may set for itself. */
export const runFields = {
  /**
   * Environment variables by name. A value is text, or `{secret: NAME}` for a secret that holds text. Numbers
   * such as `1.10` keep their spelling. Containers and processes also get `EDGETIDE_SERVICE`, `EDGETIDE_BUILD`,
   * `EDGETIDE_INSTANCE`, `EDGETIDE_ADDRESS` and `EDGETIDE_PORT`, and the variables for calling other services by
   * name.
   *
   * A unikernel gets its variables on a command line that hosts log, so they cannot be secrets. Its `env` and
   * `command` must be printable ASCII with no quotes or backslashes, and fit in 1,023 bytes. Some flavours have
   * further limits:
   *
   * - MiniCache and MirageOS take no variables.
   * - Unikraft takes 8 variables unless its package states another number, and 55 variables and words in all. A
   *   published image's own `Env` counts too.
   * - Rumprun has about 800 bytes for both fields, or 730 with a disk.
   * - OSv takes no spaces in a value, and nor does any variable that the image's `--cmdline` names.
   * - Linux needs names in capitals.
   */
  env: z
    .record(
      variableSchema,
      z.union([scalarTextSchema, secretReferenceSchema], 'must be text, or a map such as {secret: db-password}'),
      'must be a map such as {MODE: fast}',
    )
    .optional(),
  ...verbatimFields,
  /**
   * Volumes to mount, each as `NAME:/path` or `/host/path:/path`. A volume is local to its host. Its ending says
   * who writes it:
   *
   * - No ending, or `:rw`, lets one instance write it, and no other service. The service is then stateful: it
   *   has one instance, stays on the host that first ran it, and is stopped before it is replaced.
   * - `:ro` is read-only. Use `hosts` to keep the service where the content is.
   * - `:shared` lets any number of instances write it, so the service scales and moves freely. Each host has its
   *   own copy, unless it is on shared storage. Use this for a socket or a log folder too.
   * - `:scratch` gives each instance its own volume, which starts with the image's files and is deleted with the
   *   instance. It needs a name, not a host's path.
   *
   * Data outside these volumes goes with its instance, even where the image declares a `VOLUME`. Mount yours at
   * exactly that path, since a first start is refused if the image's `VOLUME` lies below it. A `docker` build
   * with volumes stays off clusters, unless all are `:scratch`, which become an `emptyDir`.
   */
  volumes: volumesSchema.optional(),
  /**
   * Files to place before an instance starts, by path. Each is text, or a map with exactly one of `text`, `from`
   * and `secret`. The files go with the instance, and a change rolls out.
   *
   * A path has up to 255 characters. In a container it starts with `/` and lies outside the volumes. For a
   * process it is relative to the process's own folder, which only the agent's user can enter. On Kubernetes the
   * files are read-only, and come from a Secret of up to 1 MiB. Of unikernels only Unikraft takes files, through its
   * initrd, where they replace any of the image's own.
   */
  files: filesSchema.optional(),
  /**
   * The port that instances listen on. If it differs from `port`, the build runs only on forwarded hosts.
   * @default `port`, or 80 for HTTP with `tls`
   */
  targetPort: wholeNumber(1, 65_535).optional(),
  /** The limits of one instance. On Kubernetes they are both limits and requests. */
  resources: resourcesSchema.optional(),
  /**
   * Up to 32 labels that a host must all have to run the build, such as `{disk: ssd}`. A key or value has up to
   * 63 letters and digits, with `.`, `-`, `/` or `_` inside. An instance whose host no longer matches serves
   * until its replacement is ready elsewhere. A stateful service is not moved.
   */
  hostLabels: labelsSchema.optional(),
};

const HOSTS_RULE = 'must be a list of the names of one or more hosts, such as [core-1]';

export const buildSchema = z.strictObject(
  {
    /**
     * What runs the build. A `docker` build also runs on Kubernetes clusters, and a `kubernetes` build runs only
     * there. `xen`, `qemu` and `solo5` run unikernels. A `process` runs unconfined, as the agent's user.
     */
    runtime: z.enum(RUNTIMES, `must be one of ${RUNTIMES.join(', ')}`),
    /**
     * The image, such as `registry.example:5000/web:1`. Every runtime but `process` needs one.
     *
     * `apply` resolves the tag to a digest, so every host runs the same release. Apply again to follow a tag that
     * has moved. If the tag cannot be resolved, the build keeps its earlier digest, with a warning. With no
     * earlier digest, a unikernel in use is refused. A container is left unpinned, since the hosts may have its
     * image.
     */
    image: matching(
      /^(?!.*\.\.)(?!.*\/\/)[A-Za-z0-9[][\w.:/@[\]-]{0,511}$/,
      'must be an image reference such as registry.example:5000/web:1',
    ).optional(),
    /** An OCI runtime that Docker knows, such as `runsc` for gVisor. The build then stays off clusters. */
    ociRuntime: matching(/^[A-Za-z0-9][\w.-]{0,127}$/, 'must be a runtime name such as runsc').optional(),
    /**
     * A RuntimeClass of the cluster, such as one for Kata or gVisor.
     * @default the agent's `--runtime-class`
     */
    runtimeClass: runtimeClassSchema.optional(),
    /**
     * The only hosts that may run the build. With `use: [core, edge]` and `hosts: [dc-1]` on `core`, dc-1 runs
     * `core` and every other host runs `edge`. A change replaces only the instances on hosts whose build changes.
     * A stateful service is not moved.
     * @default any host
     */
    hosts: z.array(nameSchema, HOSTS_RULE).min(1, HOSTS_RULE).optional(),
    /**
     * What one instance of this build serves. The service must have a `capacity` too, and both or neither must be
     * CPU. Clients are weighted by it, so an instance of `500/s` gets 2.5 times the clients of one of `200/s`.
     *
     * With a list in `use`, a `goal` or a rollout under way, the count is sized on the least capacity. A swap to a
     * weaker build raises the count at once, unless the count is held.
     * @default the service's `capacity`
     */
    capacity: capacitySchema.optional(),
    ...runFields,
  },
  'must be a map such as {runtime: docker, image: nginx:1.27}',
);
export type Build = z.output<typeof buildSchema>;

type BuildField = Exclude<keyof Build, 'runtime'>;

export type HostRules = Pick<Build, 'hosts' | 'hostLabels'>;
export type LabelledHost = { name: string; labels?: Labels };

/** Returns why the build's rules keep it off the host, in words that follow the host's name. */
export function whyBarredFrom({ hosts, hostLabels }: HostRules, { name, labels }: LabelledHost): string | undefined {
  if (hosts?.includes(name) === false) return 'is not among the build’s hosts';
  const missing = missingLabel(hostLabels, labels);
  return missing && `lacks the label ${missing}`;
}

export function mayRunOn(rules: HostRules, host: LabelledHost): boolean {
  return whyBarredFrom(rules, host) === undefined;
}

/** Splits the variables into those with a text of their own and those that name a secret. Both are sorted. */
export function splitEnv(env: Build['env']): Record<'plain' | 'secret', Record<string, string> | undefined> {
  const entries = Object.entries(env ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  const plain = entries.flatMap(([name, value]) => (typeof value === 'string' ? [[name, value]] : []));
  const secret = entries.flatMap(([name, value]) => (typeof value === 'string' ? [] : [[name, value.secret]]));
  return {
    plain: env && Object.fromEntries(plain),
    secret: secret.length > 0 ? Object.fromEntries(secret) : undefined,
  };
}

export function secretsOf({ env, files = {} }: Pick<Build, 'env' | 'files'>): { name: string; inEnv: boolean }[] {
  return [
    ...Object.values(splitEnv(env).secret ?? {}).map((name) => ({ name, inEnv: true })),
    ...Object.values(files).flatMap(({ secret }) => (secret === undefined ? [] : { name: secret, inEnv: false })),
  ];
}

/** Returns the paths of the files that belong to a user other than root. */
export function ownedFiles({ files = {} }: Pick<Build, 'files'>): string[] {
  return Object.keys(files).filter((path) => files[path]?.owner);
}

export interface BuildFault {
  field: BuildField;
  /** The entry of that field which is at fault, if it is only one. */
  key?: string;
  message: string;
}

function configurationFaults(build: Build): BuildFault[] {
  const { artifact, network } = runtimeOf(build.runtime);
  const volumes = artifact === 'command' ? undefined : (build.volumes ?? []);
  const faults = fileFaults(build.files ?? {}, volumes).map(
    ([key, message]): BuildFault => ({ field: 'files', key, message }),
  );
  if (artifact === 'unikernel') {
    const message = `cannot be a secret, since hosts log the command line that carries it to a ${build.runtime} guest`;
    const secrets = Object.keys(splitEnv(build.env).secret ?? {});
    faults.push(...secrets.map((key): BuildFault => ({ field: 'env', key, message })));
  }
  if (artifact === 'unikernel' || network === 'cluster') {
    const reason = artifact === 'unikernel' ? 'a unikernel has no users' : 'Kubernetes gives every file to root';
    const message = `cannot have an owner, since ${reason}`;
    faults.push(...ownedFiles(build).map((key): BuildFault => ({ field: 'files', key, message })));
  }
  if (new Set(secretsOf(build).map(({ name }) => name)).size <= MOST_SECRETS) return faults;
  return [
    ...faults,
    { field: build.env ? 'env' : 'files', message: `must name at most ${MOST_SECRETS} secrets in all` },
  ];
}

/** Returns the fields that the build's runtime needs and does not get, and those that it would have to ignore. */
export function runtimeFaults(build: Build): BuildFault[] {
  const { artifact, fields } = runtimeOf(build.runtime);
  const needs = artifact === 'command' ? 'command' : 'image';
  const faults = configurationFaults(build);
  if (build[needs] === undefined) {
    faults.push({ field: needs, message: `is missing, and the ${build.runtime} runtime needs it` });
  }
  if (artifact === 'unikernel' && !Number.isInteger(build.resources?.cpus ?? 1)) {
    faults.push({ field: 'resources', message: `must give whole cpus to the ${build.runtime} runtime` });
  }
  for (const field of RUNTIME_FIELDS) {
    if (build[field] !== undefined && !fields.includes(field)) {
      faults.push({ field, message: `cannot be honoured by the ${build.runtime} runtime` });
    }
  }
  return faults;
}

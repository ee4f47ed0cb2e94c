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
    cpus: numberBetween(0.01, 1024).optional(),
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
  command: z.array(scalarTextSchema, COMMAND_RULE).min(1, COMMAND_RULE).optional(),
};

/** Fields that a service sets for all its builds, and that a build may set for itself. */
export const runFields = {
  env: z
    .record(
      variableSchema,
      z.union([scalarTextSchema, secretReferenceSchema], 'must be text, or a map such as {secret: db-password}'),
      'must be a map such as {MODE: fast}',
    )
    .optional(),
  ...verbatimFields,
  volumes: volumesSchema.optional(),
  files: filesSchema.optional(),
  targetPort: wholeNumber(1, 65_535).optional(),
  resources: resourcesSchema.optional(),
  hostLabels: labelsSchema.optional(),
};

const HOSTS_RULE = 'must be a list of the names of one or more hosts, such as [core-1]';

export const buildSchema = z.strictObject(
  {
    runtime: z.enum(RUNTIMES, `must be one of ${RUNTIMES.join(', ')}`),
    image: matching(
      /^(?!.*\.\.)(?!.*\/\/)[A-Za-z0-9[][\w.:/@[\]-]{0,511}$/,
      'must be an image reference such as registry.example:5000/web:1',
    ).optional(),
    ociRuntime: matching(/^[A-Za-z0-9][\w.-]{0,127}$/, 'must be a runtime name such as runsc').optional(),
    runtimeClass: runtimeClassSchema.optional(),
    hosts: z.array(nameSchema, HOSTS_RULE).min(1, HOSTS_RULE).optional(),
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
  if (artifact === 'unikernel') {
    const message = `cannot be a secret, since hosts log the command line that carries it to a ${build.runtime} guest`;
    return Object.keys(splitEnv(build.env).secret ?? {}).map((key) => ({ field: 'env', key, message }));
  }
  const volumes = artifact === 'container' ? (build.volumes ?? []) : undefined;
  const faults = fileFaults(build.files ?? {}, volumes).map(
    ([key, message]): BuildFault => ({ field: 'files', key, message }),
  );
  if (network === 'cluster') {
    const message = 'cannot have an owner, since Kubernetes gives every file to root';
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

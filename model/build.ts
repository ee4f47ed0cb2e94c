import { z } from 'zod';
import { matching, numberBetween, textSchema, wholeNumber } from './fields.ts';
import { HYPERVISORS } from './image.ts';
import { memoryBytes } from './units.ts';

export const RUNTIMES = ['process', 'docker', ...HYPERVISORS] as const;
export type Runtime = (typeof RUNTIMES)[number];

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

const scalarTextSchema = z.preprocess(
  (value) => (typeof value === 'number' || typeof value === 'boolean' ? String(value) : value),
  textSchema,
);

const COMMAND_RULE = 'must be a list of a program and its arguments, such as [nginx, -g, "daemon off;"]';

/** Fields that a service sets for all its builds, and that a build may set for itself. */
export const runFields = {
  env: z
    .record(
      matching(/^[A-Za-z_][\w.]*$/, 'must be named with letters, digits, dots and underscores'),
      scalarTextSchema,
      'must be a map such as {MODE: fast}',
    )
    .optional(),
  command: z.array(scalarTextSchema, COMMAND_RULE).min(1, COMMAND_RULE).optional(),
  volumes: z
    .array(
      matching(
        /^(\/[^:\0]*|[A-Za-z0-9][\w.-]+):\/[^:\0]+(:r[ow])?$/,
        'must be NAME:/path or /host/path:/path, with :ro after it if read-only',
      ),
      'must be a list',
    )
    .optional(),
  files: z.record(z.string(), z.unknown(), 'must be a map').optional(),
  targetPort: wholeNumber(1, 65_535).optional(),
  resources: resourcesSchema.optional(),
};

export const buildSchema = z.strictObject(
  {
    runtime: z.enum(RUNTIMES, `must be one of ${RUNTIMES.join(', ')}`),
    image: matching(
      /^(?!.*\.\.)(?!.*\/\/)[A-Za-z0-9[][\w.:/@[\]-]{0,511}$/,
      'must be an image reference such as registry.example:5000/web:1',
    ).optional(),
    ociRuntime: matching(/^[A-Za-z0-9][\w.-]{0,127}$/, 'must be a runtime name such as runsc').optional(),
    ...runFields,
  },
  'must be a map such as {runtime: docker, image: nginx:1.27}',
);
export type Build = z.output<typeof buildSchema>;

type BuildField = Exclude<keyof Build, 'runtime'>;

const FIELDS_BY_RUNTIME: Record<Runtime, { needs: BuildField; honours: BuildField[] }> = {
  process: { needs: 'command', honours: ['command', 'env'] },
  docker: { needs: 'image', honours: ['image', 'command', 'env', 'volumes', 'resources', 'ociRuntime'] },
  xen: { needs: 'image', honours: ['image', 'command', 'env', 'resources'] },
  qemu: { needs: 'image', honours: ['image', 'command', 'env', 'resources'] },
};

/** What a build's runtime lacks, and what it would have to ignore. */
export function runtimeFaults(build: Build): { field: BuildField; message: string }[] {
  const { needs, honours } = FIELDS_BY_RUNTIME[build.runtime];
  const faults: { field: BuildField; message: string }[] = [];
  if (build[needs] === undefined) {
    faults.push({ field: needs, message: `is missing, and the ${build.runtime} runtime needs it` });
  }
  if (HYPERVISORS.some((hypervisor) => hypervisor === build.runtime) && !Number.isInteger(build.resources?.cpus ?? 1)) {
    faults.push({ field: 'resources', message: `must give whole cpus to the ${build.runtime} runtime` });
  }
  for (const field of ['image', 'ociRuntime', 'command', 'env', 'volumes', 'files', 'resources'] as const) {
    if (build[field] !== undefined && !honours.includes(field)) {
      faults.push({ field, message: `cannot be honoured by the ${build.runtime} runtime` });
    }
  }
  return faults;
}

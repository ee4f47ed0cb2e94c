import { z } from 'zod';
import { type Build, buildSchema, runtimeFaults } from '../../../lib/model/build.ts';
import { matching, nameSchema } from '../../../lib/model/fields.ts';
import { healthSchema } from '../../../lib/model/service.ts';
import { SAMPLES, sampleBuild } from '../samples/builds.ts';

const MOST_BUILDS = 20;

const contenderSchema = z.strictObject(
  {
    ...buildSchema.omit({ hosts: true }).partial().shape,
    sample: z.enum(SAMPLES, `must be one of ${SAMPLES.join(', ')}`).optional(),
    /** By content size. */
    images: z
      .record(matching(/^\d+(\.\d+)?$/, 'must be a size in MB'), buildSchema.shape.image.unwrap(), 'must be a map')
      .optional(),
    path: matching(/^\/[!-~]{0,1023}$/, 'must start with / and hold no spaces').default('/content'),
    health: healthSchema.default({ path: '/healthz' }),
    emulated: z.boolean('must be true or false').default(false),
  },
  'must be a map such as {sample: nginx} or {runtime: xen, image: registry.example/web:1}',
);
/** One of the builds that a scenario compares. */
export type Contender = z.output<typeof contenderSchema>;

export const contendersSchema = z.preprocess(
  (given) =>
    Array.isArray(given) && given.every((sample) => typeof sample === 'string')
      ? Object.fromEntries(given.map((sample) => [sample, { sample }]))
      : given,
  z
    .record(nameSchema, contenderSchema, 'must be a list of samples such as [nginx, flask], or a map of named builds')
    .refine((builds) => Object.keys(builds).length > 0, 'must name at least one build')
    .refine((builds) => Object.keys(builds).length <= MOST_BUILDS, `must name at most ${MOST_BUILDS} builds`),
);

export interface Surroundings {
  registry?: string;
  resources?: Build['resources'];
}

/** What runs for one content size. Processes cannot be limited, so they get no `resources`. */
export function buildFor(contender: Contender, size: number, { registry, resources }: Surroundings): Build {
  const { sample, images, path: _path, health: _health, emulated: _emulated, ...own } = contender;
  const base = sample && sampleBuild(sample, size, registry);
  const build = { ...base, ...own, ...(images && { image: images[size] }) } as Build;
  if (build.runtime === 'process') return { ...build, env: { CONTENT_MB: String(size), ...base?.env, ...own.env } };
  return { ...build, resources: { ...resources, ...own.resources } };
}

/** What keeps the contender from running at these sizes, by field. */
export function faultsOfContender(contender: Contender, sizes: number[], around: Surroundings): [string, string][] {
  const { sample, runtime, image, images } = contender;
  if (!sample && !runtime) return [['runtime', 'is missing, and a build needs it unless it names a sample']];
  if (sample && (image || images)) return [['sample', 'cannot stand beside an image of your own']];
  if (sample && sample !== 'process' && !around.registry) {
    return [['sample', 'needs a registry: pass --registry, with what you gave to `edgetide experiment images`']];
  }
  if (image && (images || sizes.length > 1)) {
    return [['image', `serves one size only: give images, a map from each of ${sizes.join(', ')} to its image`]];
  }
  const lacking = sizes.filter((size) => images && !images[size]);
  if (lacking.length > 0) return [['images', `has no image for ${lacking.join(', ')} MB`]];
  return runtimeFaults(buildFor(contender, sizes[0] ?? 1, around)).map(({ field, message }) => [field, message]);
}

import { z } from 'zod';
import { namesInUse, type Rated } from './capacity.ts';
import { matching, nameSchema } from './fields.ts';

const SOURCE_AND_PATH = String.raw`(\/[^:\0]*|[A-Za-z0-9][\w.-]+):\/[^:\0]+`;
const RULE = 'must be NAME:/path or /host/path:/path, with :ro, :shared or :scratch after it if need be';

/** Volumes as a service file gives them. */
export const volumesSchema = z.array(
  matching(new RegExp(`^${SOURCE_AND_PATH}(:(r[ow]|shared|scratch))?$`), RULE).refine(
    (volume) => !(volume.startsWith('/') && volume.endsWith(':scratch')),
    'must have a name, not a host’s path, since scratch space is deleted with its instance',
  ),
  'must be a list',
);

/** Volumes as Docker takes them. */
export const bindsSchema = z.array(matching(new RegExp(`^${SOURCE_AND_PATH}(:r[ow])?$`), RULE));

export interface Volume {
  /** A Docker volume's name, or a path on the host. */
  source: string;
  path: string;
  /** `rw` has one writer at a time, `shared` has any number, and `scratch` is new for each instance. */
  access: 'rw' | 'ro' | 'shared' | 'scratch';
}

export function parseVolume(volume: string): Volume {
  const [source = '', path = '', access = 'rw'] = volume.split(':');
  return { source, path, access: access as Volume['access'] };
}

/** The sources of the volumes that only one instance may write. */
export function exclusiveSources(volumes: readonly string[] = []): string[] {
  return volumes.map(parseVolume).flatMap(({ source, access }) => (access === 'rw' ? source : []));
}

/** Returns what a container mounts. `:shared` is dropped here, so adding it restarts nothing. */
export function mountsOf(volumes: readonly string[] | undefined): { binds?: string[]; scratch?: string[] } {
  const scratch = volumes?.map(parseVolume).flatMap(({ path, access }) => (access === 'scratch' ? path : []));
  return {
    binds: volumes?.filter((volume) => !volume.endsWith(':scratch')).map((volume) => volume.replace(/:shared$/, '')),
    scratch: scratch?.length ? scratch : undefined,
  };
}

/** The fields of a service that say what it mounts. */
export interface Mounting extends Omit<Rated, 'capacity'> {
  volumes?: string[];
  builds: Record<string, NonNullable<Rated['builds']>[string] & { volumes?: string[] }>;
}

function listedIn(service: Mounting): string[] {
  return namesInUse(service).flatMap((name) => service.builds[name]?.volumes ?? service.volumes ?? []);
}

/** Returns the volumes of the builds in use. */
export function volumesOf(service: Mounting): Volume[] {
  return listedIn(service).map(parseVolume);
}

/** Returns the sources that only one instance may write. A service that has any is stateful. */
export function dataSourcesOf(service: Mounting): string[] {
  const listed = listedIn(service);
  return listed.length > 0 ? [...new Set(exclusiveSources(listed))] : [];
}

export const SHARING_ADVICE =
  'put :shared after the volume if several may write it, or :scratch to give each instance its own';

export const statefulSchema = z.object({
  volumes: z.array(z.string()).describe('The names and host paths that it writes'),
  hosts: z
    .array(z.string())
    .describe('The one that has its data; none until one is chosen; several until its owner chooses'),
  movingTo: z.string().optional(),
  moveFailure: z.string().optional().describe('Why the last move was given up'),
  notice: z.string().optional().describe('What its owner should decide'),
});
export type Stateful = z.output<typeof statefulSchema>;

export const volumeInfoSchema = z.object({
  service: z.string().describe('The one that it was made for, which may have been deleted'),
  source: z.string(),
  host: z.string(),
  inUse: z.boolean(),
});
export type VolumeInfo = z.output<typeof volumeInfoSchema>;

export const moveRequestSchema = z.strictObject(
  {
    host: nameSchema,
    copy: z.boolean('must be true or false').default(true).describe('False to run on whatever that host has'),
  },
  'must be a map such as {host: edge-2}',
);
export type MoveRequest = z.output<typeof moveRequestSchema>;

/** Says what emptying a host does to the stateful services whose data it has. */
export function strandedText(host: string, services: readonly string[]): string {
  const [verb, whose] = services.length === 1 ? ['It', 'its'] : ['They', 'their'];
  return `${host} has the data of ${services.join(' and ')}. ${verb} will be stopped, and stay down until ${whose} host is back or ${whose} data is moved.`;
}

/** The names of the stateful services whose data is on the host. */
export function statefulOn(host: string, services: readonly { name: string; stateful?: Stateful }[]): string[] {
  return services.filter(({ stateful }) => stateful?.hosts.includes(host)).map(({ name }) => name);
}

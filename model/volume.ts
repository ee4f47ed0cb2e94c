import { z } from 'zod';
import { matching } from './fields.ts';

const SOURCE_AND_PATH = String.raw`(\/[^:\0]*|[A-Za-z0-9][\w.-]+):\/[^:\0]+`;
const RULE = 'must be NAME:/path or /host/path:/path, with :ro, :shared or :scratch after it if need be';

/** As a service file gives them. */
export const volumesSchema = z.array(
  matching(new RegExp(`^${SOURCE_AND_PATH}(:(r[ow]|shared|scratch))?$`), RULE).refine(
    (volume) => !(volume.startsWith('/') && volume.endsWith(':scratch')),
    'must have a name, not a host’s path, since scratch space is deleted with its instance',
  ),
  'must be a list',
);

/** As Docker takes them. */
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

/** What a container mounts. `:shared` leaves no mark here, so adding it restarts nothing. */
export function mountsOf(volumes: readonly string[] | undefined): { binds?: string[]; scratch?: string[] } {
  const scratch = volumes?.map(parseVolume).flatMap(({ path, access }) => (access === 'scratch' ? path : []));
  return {
    binds: volumes?.filter((volume) => !volume.endsWith(':scratch')).map((volume) => volume.replace(/:shared$/, '')),
    scratch: scratch?.length ? scratch : undefined,
  };
}

import type { Host, HostInfo } from '../../../lib/model/host.ts';
import { labelList } from '../../../lib/model/host-labels.ts';
import type { RegistryAccess } from '../../../lib/model/image.ts';
import { lacks, offerFor } from '../../../lib/model/offer.ts';
import { type ImageList, imageKey, MOST_IMAGES_AHEAD, type WantedImage } from '../../../lib/model/pull-ahead.ts';
import { whyNotOn } from '../../../lib/optimizer/host-room.ts';
import type { ServiceEntry } from '../../state/index.ts';
import { accessTo, specsOf } from '../../state/index.ts';

/** What one kind of host should hold. */
export interface Wants {
  /** By key, each once however many services use it. */
  images: Map<string, WantedImage>;
  /** The key of each service's image, also where the list had no room for it. */
  keys: Map<string, string>;
}

export type KnownHost = Host & { info: HostInfo };

export function isEligible(host: Host): host is KnownHost {
  return host.state === 'up' && host.info !== undefined && !host.leaving && !host.draining;
}

/** Those that a build in use lists under `hosts`, and as KEY=VALUE the labels that one asks for. */
export function hostsNamedBy(services: Iterable<ServiceEntry>): Set<string> {
  const specs = [...services].flatMap(specsOf);
  return new Set(specs.flatMap(({ hosts = [], hostLabels }) => [...hosts, ...labelList(hostLabels)]));
}

/** All that `whyNotOn` looks at. Hosts of one kind share a list, so a large fleet needs few. */
export function kindOf(host: KnownHost, named: ReadonlySet<string>): string {
  const { runtimes, cpus, advertise } = host.info;
  const offers = runtimes.map(({ name, architecture, hardware }) => [name, architecture, hardware?.cpus ?? cpus]);
  return JSON.stringify([
    offers,
    advertise === undefined,
    [host.name, ...labelList(host.labels)].filter((each) => named.has(each)),
  ]);
}

/** Of each service, the image of the build that such a host would run, or of all that its goal may choose. */
export function wantsOf(host: KnownHost, services: Iterable<ServiceEntry>): Wants {
  const wants: Wants = { images: new Map(), keys: new Map() };
  const entries = [...services].filter(({ service }) => service.pullAhead !== false);
  // By name, so that a full list holds the same images after a restart.
  for (const entry of entries.sort((a, b) => (a.service.name < b.service.name ? -1 : 1))) {
    const fitting = specsOf(entry).filter((each) => whyNotOn(host, host.info, each) === undefined);
    for (const { service, runtime, image } of entry.service.goal ? fitting : fitting.slice(0, 1)) {
      if (image === undefined || lacks(offerFor(host.info, runtime), 'pull-ahead')) continue;
      const wanted = { runtime, image };
      const key = imageKey(wanted);
      // The last is pulled last, so it tells when a host has them all.
      wants.keys.set(service, key);
      if (wants.images.size < MOST_IMAGES_AHEAD) wants.images.set(key, wanted);
    }
  }
  return wants;
}

/** With only the logins that its images need, each once. */
export function listOf({ images }: Wants, registries: ReadonlyMap<string, RegistryAccess>): ImageList {
  const logins: RegistryAccess[] = [];
  const listed = [...images.values()].map((wanted) => {
    const access = accessTo(wanted.image, registries);
    if (access && !logins.includes(access)) logins.push(access);
    return access ? { ...wanted, login: logins.indexOf(access) } : wanted;
  });
  return { images: listed, logins };
}

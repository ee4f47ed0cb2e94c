import type { RegistryImages, RepositoryImages, UsedImage } from '../../lib/model/image-list.ts';
import { buildsInUse } from '../../lib/model/service.ts';
import { surveyRegistry } from '../../repository/list.ts';
import { DOCKER_HUB, referenceOf } from '../../repository/reference.ts';
import { type Catalogue, inForce, type ServiceEntry } from '../state/index.ts';

const MOST_REGISTRIES = 10;

type Known = Pick<Catalogue, 'services' | 'registries'>;

/** Readers who ask at the same time share one survey of each registry. */
const underWay = new WeakMap<Known, Map<string, Promise<RegistryImages>>>();

/** The images that services name, and those of the registries that a login or a service names. */
export async function repositoryImages(catalogue: Known): Promise<RepositoryImages> {
  const used = [...catalogue.services.values()]
    .map(inForce)
    .flatMap(usedBy)
    .sort((a, b) => a.service.localeCompare(b.service));
  const references = used.flatMap(({ image }) => referenceOf(image) ?? []);
  const names = new Set([...references.map(({ registry }) => registry), ...catalogue.registries.keys()]);
  // A bare `nginx` implies it without naming it, it lists no repositories, and it counts each look at a tag as a pull.
  names.delete(DOCKER_HUB);
  const surveys = [...names].map((name, position) => {
    const wanted = references.flatMap(({ registry, repository }) => (registry === name ? repository : []));
    const problem = `Only ${MOST_REGISTRIES} registries are listed. Run \`edgetide image ls ${name}\`.`;
    return position < MOST_REGISTRIES ? survey(catalogue, name, wanted) : { name, images: [], cut: false, problem };
  });
  return { used, registries: await Promise.all(surveys) };
}

function survey(catalogue: Known, name: string, wanted: string[]): Promise<RegistryImages> {
  const surveys = underWay.get(catalogue) ?? new Map<string, Promise<RegistryImages>>();
  const result =
    surveys.get(name) ??
    surveyRegistry(name, catalogue.registries.get(name), wanted).finally(() => surveys.delete(name));
  underWay.set(catalogue, surveys.set(name, result));
  return result;
}

function usedBy({ service, images }: ServiceEntry): UsedImage[] {
  const running = buildsInUse(service).map(({ name }) => name);
  return Object.entries(service.builds).flatMap(([build, { runtime, image }]) => {
    if (image === undefined) return [];
    const resolved = images && Object.hasOwn(images, build) ? images[build] : undefined;
    return { service: service.name, build, runtime, image, inUse: running.includes(build), resolved };
  });
}

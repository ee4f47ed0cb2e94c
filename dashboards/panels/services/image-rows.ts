import type { ResolvedImage } from '../../../lib/model/image.ts';
import type { RepositoryImages } from '../../../lib/model/image-list.ts';

export interface ImageRow {
  name: string;
  resolved?: ResolvedImage;
  /** Each is `service (build)`. */
  users: string[];
  note?: string;
}

/** Returns one row for each image name: first those that services use, then the rest of each registry. */
export function imageRows({ used, registries }: RepositoryImages): ImageRow[] {
  const listed = registries
    .flatMap(({ images }) => images)
    .map((image): ImageRow => {
      const facts = 'problem' in image ? { note: image.problem } : { resolved: image };
      return { name: image.name, users: [], ...facts };
    });
  const byName = Map.groupBy(used, ({ image }) => (/[:@][^/]*$/.test(image) ? image : `${image}:latest`));
  const usedRows = [...byName].map(([name, builds]): ImageRow => {
    const now = listed.find((row) => row.name === name);
    const behind = builds.filter(
      ({ resolved }) => resolved && now?.resolved && resolved.reference !== now.resolved.reference,
    );
    const services = [...new Set(behind.map(({ service }) => service))].join(', ');
    return {
      name,
      resolved: now?.resolved ?? builds.find(({ resolved }) => resolved)?.resolved,
      users: builds.map(({ service, build, inUse }) => `${service} (${build}${inUse ? '' : ', not in use'})`),
      note: services ? `The tag has moved. Apply ${services} again to follow it.` : now?.note,
    };
  });
  return [...usedRows, ...listed.filter(({ name }) => !byName.has(name))];
}

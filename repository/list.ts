import { z } from 'zod';
import { EdgetideError } from '../lib/model/errors.ts';
import type { RegistryAccess } from '../lib/model/image.ts';
import type { ListedImage } from '../lib/model/image-list.ts';
import { ignoreNotFound, rethrowOutage } from './failures.ts';
import { parseDocument } from './manifest.ts';
import { formatReference, isRepository, isTag, type Reference } from './reference.ts';
import type { RegistryRequest } from './registry.ts';
import { mapInBatches, pullScope, Registry } from './registry.ts';
import { describeImage } from './resolve.ts';

const names = z.array(z.string()).nullish();
const pageSchema = z.object({ repositories: names, tags: names });
const MOST_PAGES = 1000;

/** Every tag of one repository, or of all in the registry. */
export async function listImages(
  host: string,
  only: string | undefined,
  access: RegistryAccess | undefined,
): Promise<ListedImage[]> {
  const registry = new Registry(host, access);
  const references = await mapInBatches(only ? [only] : await repositoriesOf(registry), async (repository) => {
    const listing = tagsOf(registry, repository);
    // A catalogue also names repositories whose first push never ended.
    const tags = (await (only ? listing : listing.catch(ignoreNotFound))) ?? [];
    return tags.map((tag) => ({ registry: host, repository, tag }));
  });
  return mapInBatches(references.flat(), (reference) => describeTag(registry, reference));
}

/** Returns the tags in ascending order, comparing numbers by value. */
export async function tagsOf(registry: Registry, repository: string): Promise<string[]> {
  const request = { scope: pullScope(repository), what: `the repository ${repository}` };
  return (await readPages(registry, `./${repository}/tags/list`, 'tags', request)).filter(isTag);
}

export async function repositoriesOf(registry: Registry): Promise<string[]> {
  const request = { scope: 'registry:catalog:*', what: 'a list of its repositories' };
  try {
    return (await readPages(registry, '_catalog', 'repositories', request)).filter(isRepository);
  } catch (error) {
    const { kind, problem, remedy } = rethrowOutage(error);
    const hint = `Many registries give no such list: name a repository, as in ${registry.name}/web.`;
    throw new EdgetideError(kind, problem, kind === 'unauthorized' ? `${remedy} ${hint}` : hint);
  }
}

export async function describeTag(registry: Registry, reference: Reference): Promise<ListedImage> {
  const name = formatReference(reference);
  try {
    return { name, ...(await describeImage(registry, reference)).resolved };
  } catch (error) {
    return { name, problem: rethrowOutage(error).problem };
  }
}

async function readPages(
  registry: Registry,
  first: string,
  field: 'repositories' | 'tags',
  request: RegistryRequest,
): Promise<string[]> {
  const found = new Set<string>();
  let target: string | URL = first;
  for (let page = 0; page < MOST_PAGES; page++) {
    const { bytes, response, url } = await registry.document(target, request);
    const before = found.size;
    for (const name of parseDocument(pageSchema, bytes, `A list from ${registry.name}`)[field] ?? []) found.add(name);
    const next = nextLink(response.headers.link);
    if (!next || found.size === before) return [...found].sort(new Intl.Collator('en', { numeric: true }).compare);
    target = registry.resolveLink(url, next);
  }
  const problem = `The registry ${registry.name} has more than ${MOST_PAGES} pages of ${field}.`;
  throw new EdgetideError('invalid', problem, 'List it with the registry’s own tools.');
}

/** Returns the address of a list's next page, from a Link header. */
export function nextLink(header: string | string[] | undefined): string | undefined {
  const links = [...String(header ?? '').matchAll(/<([^<>]*)>([^<]*)/g)];
  return links.find(([, , parameters = '']) => /;\s*rel\s*=\s*"?next\b/i.test(parameters))?.[1];
}

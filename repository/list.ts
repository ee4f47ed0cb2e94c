import { z } from 'zod';
import { EdgetideError, messageOf } from '../lib/model/errors.ts';
import type { RegistryAccess } from '../lib/model/image.ts';
import type { ListedImage, RegistryImages } from '../lib/model/image-list.ts';
import { ignoreNotFound, rethrowOutage } from './failures.ts';
import { parseDocument } from './manifest.ts';
import { formatReference, isRepository, isTag, type Reference } from './reference.ts';
import { mapInBatches, pullScope, Registry, type RegistryRequest, withTimeLimit } from './registry.ts';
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
async function tagsOf(registry: Registry, repository: string): Promise<string[]> {
  const request = { scope: pullScope(repository), what: `the repository ${repository}` };
  return (await readPages(registry, `./${repository}/tags/list`, 'tags', request)).filter(isTag);
}

async function repositoriesOf(registry: Registry): Promise<string[]> {
  const request = { scope: 'registry:catalog:*', what: 'a list of its repositories' };
  try {
    return (await readPages(registry, '_catalog', 'repositories', request)).filter(isRepository);
  } catch (error) {
    const { kind, problem, remedy } = rethrowOutage(error);
    const hint = `Many registries give no such list: name a repository, as in ${registry.name}/web.`;
    throw new EdgetideError(kind, problem, kind === 'unauthorized' ? `${remedy} ${hint}` : hint);
  }
}

async function describeTag(registry: Registry, reference: Reference): Promise<ListedImage> {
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

export const SURVEY_LIMITS = { images: 200, tagsEach: 20, ms: 8000 };

/**
 * Lists a registry's images up to the limits, starting with the `wanted` repositories. It never throws: the result
 * holds the problem, beside what was found before it.
 */
export async function surveyRegistry(
  name: string,
  access: RegistryAccess | undefined,
  wanted: readonly string[],
  limits: typeof SURVEY_LIMITS = SURVEY_LIMITS,
): Promise<RegistryImages> {
  const survey: RegistryImages = { name, images: [], cut: false };
  const noteProblem = (error: unknown): string[] => {
    const { message } = rethrowOutage(error);
    survey.problem ??= message;
    return [];
  };
  return withTimeLimit(limits.ms, async (signal) => {
    const registry = new Registry(name, access, { signal });
    const repositories = [...new Set([...wanted, ...(await repositoriesOf(registry).catch(noteProblem))])];
    for (const [position, repository] of repositories.entries()) {
      const room = limits.images - survey.images.length;
      // Empty repositories count too, since each costs a request.
      if (room === 0 || position === limits.images) return { ...survey, cut: true };
      const tags = (await tagsOf(registry, repository).catch(ignoreNotFound).catch(noteProblem)) ?? [];
      const highest = tags.slice(-Math.min(limits.tagsEach, room));
      survey.cut ||= highest.length < tags.length;
      const images = await mapInBatches(highest, (tag) => describeTag(registry, { registry: name, repository, tag }));
      survey.images.push(...images);
    }
    return survey;
  }).catch((error: unknown) => ({ ...survey, problem: messageOf(error) }));
}

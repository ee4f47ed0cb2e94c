import { messageOf } from '../lib/model/errors.ts';
import type { RegistryAccess } from '../lib/model/image.ts';
import type { RegistryImages } from '../lib/model/image-list.ts';
import { ignoreNotFound, rethrowOutage } from './failures.ts';
import { describeTag, repositoriesOf, tagsOf } from './list.ts';
import { mapInBatches, Registry, withTimeLimit } from './registry.ts';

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

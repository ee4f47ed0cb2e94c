import { EdgetideError, messageOf } from '../lib/model/errors.ts';
import type { RegistryAccess } from '../lib/model/image.ts';
import type { RegistryImages } from '../lib/model/image-list.ts';
import { mapInBatches } from './batches.ts';
import { listed, repositoriesOf, tagsOf } from './list.ts';
import { ignoreNotFound, Registry } from './registry.ts';

export const SURVEY_LIMITS = { images: 200, tagsEach: 20, ms: 8000 };

/**
 * A registry's images, as far as the limits allow, starting with the `wanted` repositories. It never throws: a failure
 * is in the answer, beside what was found before it.
 */
export async function surveyRegistry(
  name: string,
  access: RegistryAccess | undefined,
  wanted: readonly string[],
  limits: typeof SURVEY_LIMITS = SURVEY_LIMITS,
): Promise<RegistryImages> {
  const survey: RegistryImages = { name, images: [], cut: false };
  const ended = new AbortController();
  const timer = setTimeout(() => ended.abort(new DOMException('Overdue', 'TimeoutError')), limits.ms);
  const passOver = (error: unknown): string[] => {
    if (!(error instanceof EdgetideError) || error.kind === 'unavailable') throw error;
    survey.problem ??= error.message;
    return [];
  };
  try {
    const registry = new Registry(name, access, { signal: ended.signal });
    const repositories = [...new Set([...wanted, ...(await repositoriesOf(registry).catch(passOver))])];
    for (const [position, repository] of repositories.entries()) {
      const room = limits.images - survey.images.length;
      // Empty repositories count too, since each costs a request.
      if (room === 0 || position === limits.images) return { ...survey, cut: true };
      const tags = (await tagsOf(registry, repository).catch(ignoreNotFound).catch(passOver)) ?? [];
      const highest = tags.slice(-Math.min(limits.tagsEach, room));
      survey.cut ||= highest.length < tags.length;
      survey.images.push(
        ...(await mapInBatches(highest, (tag) => listed(registry, { registry: name, repository, tag }))),
      );
    }
    return survey;
  } catch (error) {
    return { ...survey, problem: messageOf(error) };
  } finally {
    clearTimeout(timer);
    ended.abort();
  }
}

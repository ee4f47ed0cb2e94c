import { z } from 'zod';
import { resolvedImageSchema } from './image.ts';
import { RUNTIMES } from './runtimes.ts';

const usedImageSchema = z.object({
  service: z.string(),
  build: z.string(),
  runtime: z.enum(RUNTIMES),
  image: z.string(),
  inUse: z.boolean().describe('Whether the service runs this build now'),
  resolved: resolvedImageSchema.optional().describe('What the tag meant when the service was applied'),
});
export type UsedImage = z.output<typeof usedImageSchema>;

const listedImageSchema = z.union([
  resolvedImageSchema.extend({ name: z.string() }),
  z.object({ name: z.string(), problem: z.string().describe('Why Edgetide cannot run it') }),
]);
/** A tag and the image that it resolves to, or why Edgetide cannot run it. */
export type ListedImage = z.output<typeof listedImageSchema>;

const registryImagesSchema = z.object({
  name: z.string(),
  images: z.array(listedImageSchema),
  cut: z.boolean().describe('It holds more than the limits let this list show'),
  problem: z.string().optional().describe('Why some or all of its images are missing'),
});
export type RegistryImages = z.output<typeof registryImagesSchema>;

export const repositoryImagesSchema = z.object({
  used: z.array(usedImageSchema),
  registries: z.array(registryImagesSchema),
});
export type RepositoryImages = z.output<typeof repositoryImagesSchema>;

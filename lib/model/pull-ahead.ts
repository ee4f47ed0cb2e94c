import { z } from 'zod';
import { buildSchema } from './build.ts';
import { registryAccessSchema } from './image.ts';
import { RUNTIMES } from './runtimes.ts';

/**
 * The limit on one host's list. With the longest names that is 0.6 MiB, which leaves room for logins in one request.
 */
export const MOST_IMAGES_AHEAD = 1000;

const wantedImageSchema = z.object({ runtime: z.enum(RUNTIMES), image: buildSchema.shape.image.unwrap() });
export type WantedImage = z.output<typeof wantedImageSchema>;

/** The images that a host should hold, in the order in which to pull them. It replaces the last list. */
export const imageListSchema = z
  .object({
    images: z
      .array(wantedImageSchema.extend({ login: z.int().nonnegative().optional() }))
      .max(MOST_IMAGES_AHEAD, `must have at most ${MOST_IMAGES_AHEAD} entries`),
    /** An image's `login` is an index into these. They are added on delivery, and neither side stores them. */
    logins: z.array(registryAccessSchema).default([]),
  })
  .refine(({ images, logins }) => images.every(({ login }) => login === undefined || login < logins.length), {
    path: ['logins'],
    error: 'must have an entry for each login that an image names',
  });
export type ImageList = z.output<typeof imageListSchema>;

export const imageReportSchema = wantedImageSchema.extend({
  state: z.enum(['waiting', 'pulling', 'held', 'failed']),
  /** Why it failed. The agent will try again. */
  reason: z.string().optional(),
});
export type ImageReport = z.output<typeof imageReportSchema>;

export const imagesEventSchema = z.object({
  type: z.literal('images'),
  changed: z.array(imageReportSchema),
  /** No longer on the list. */
  dropped: z.array(wantedImageSchema),
  /** The digests of images that have left the host's cache, whether listed or not. */
  evicted: z.array(z.string()).optional(),
});
export type ImagesEvent = z.output<typeof imagesEventSchema>;

export const pullAheadStatusSchema = z.object({
  hosts: z.int().describe('Those that are up, are not drained or leaving, and can run the service'),
  held: z.int().describe('How many of them have its image'),
  pulling: z.int(),
  failed: z.int(),
  failures: z.array(z.object({ reason: z.string(), hosts: z.array(z.string()) })).describe('The commonest reasons'),
});
export type PullAheadStatus = z.output<typeof pullAheadStatusSchema>;

/** The key includes the runtime, since one reference can hold an image for each hypervisor. */
export function imageKey({ runtime, image }: WantedImage): string {
  return `${runtime} ${image}`;
}

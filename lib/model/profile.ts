import { z } from 'zod';
import { RUNTIMES } from './runtimes.ts';

export const MEASURES = ['pull', 'boot', 'removal', 'cpu', 'memory', 'latency'] as const;
export type Measure = (typeof MEASURES)[number];

/** CPU per request or connection, measured only on instances so busy that idling is a small part of it. */
export type BusyMeasure = 'busyRequest' | 'busyConnection';

const figureSchema = z.object({ median: z.number(), samples: z.int().describe('The latest, which it is taken from') });
export type Figure = z.output<typeof figureSchema>;

const figuresSchema = z.object({
  pull: figureSchema.optional().describe('Milliseconds, where the image was missing'),
  boot: figureSchema.optional().describe('Milliseconds from having the image to passing a probe'),
  removal: figureSchema.optional().describe('Milliseconds, without draining'),
  cpu: figureSchema
    .optional()
    .describe('Milliseconds of one core for each request or, where those are not counted, connection'),
  memory: figureSchema.optional().describe('Bytes'),
  latency: figureSchema.optional().describe('Milliseconds that a probe of a ready instance takes'),
});

const profileSchema = z.object({
  runtime: z.enum(RUNTIMES),
  runs: z.string().describe('The image, or the command'),
  kind: z.string().describe('Of host: architecture, CPUs and memory'),
  measuredAs: z.string().describe('The SERVICE/BUILD that last added to it'),
  usedBy: z.array(z.string()).describe('Each SERVICE/BUILD that runs the same image or command'),
  updatedAt: z.number(),
  figures: figuresSchema,
});
export type Profile = z.output<typeof profileSchema>;

export const profilesSchema = z.object({
  profiles: z.array(profileSchema),
  unmeasured: z.array(z.string()).describe('Each SERVICE/BUILD that has no profile yet'),
  hosts: z.array(
    z.object({
      name: z.string(),
      kind: z.string().optional(),
      pullSpeed: z.number().optional().describe('Bytes per second'),
    }),
  ),
});
export type ProfileList = z.output<typeof profilesSchema>;

export const MEASURE_TITLES: Record<Measure, string> = {
  pull: 'Pull',
  boot: 'Boot',
  removal: 'Removal',
  cpu: 'CPU per request',
  memory: 'Memory',
  latency: 'Probe latency',
};

function rounded(value: number): number {
  return value >= 100 ? Math.round(value) : Number(value.toPrecision(value < 1 ? 2 : 3));
}

export function figureText(measure: Measure, value: number): string {
  if (measure === 'memory') return `${rounded(value / 2 ** 20)} MiB`;
  return value >= 1000 ? `${rounded(value / 1000)} s` : `${rounded(value)} ms`;
}

export function speedText(bytesPerSecond: number): string {
  return `${rounded((bytesPerSecond * 8) / 1e6)} Mbit/s`;
}

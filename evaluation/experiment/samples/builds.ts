import type { Build } from '../../../lib/model/build.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { parseService, type Service } from '../../../lib/model/service.ts';
import { quote } from '../../../lib/model/validate.ts';
import { SAMPLE_SERVER } from '../../../lib/support/paths.ts';
import { isRepository, parseRegistryName } from '../../../repository/reference.ts';
import { CONTENT_SIZES, isContentSize } from './content.ts';

export const IMAGE_SAMPLES = ['nginx', 'flask'] as const;
export const SAMPLES = [...IMAGE_SAMPLES, 'process'] as const;
export type ImageSample = (typeof IMAGE_SAMPLES)[number];

export const SAMPLE_PORT = 8080;
export const SAMPLE_DOWNLOAD = '/download';
export const SAMPLE_CONTENT = '/content';

/** Returns a build that serves `size` MB at /content. Only the samples that are images need a registry. */
export function sampleBuild(sample: (typeof SAMPLES)[number], size: number, registry: string | undefined): Build {
  if (sample === 'process') {
    checkSize(size);
    const command = [process.execPath, SAMPLE_SERVER];
    return { runtime: 'process', command, env: { CONTENT_MB: String(size) } };
  }
  if (registry === undefined) {
    const remedy = 'Push it with `edgetide experiment images REGISTRY`, and name that registry.';
    throw new EdgetideError('invalid', `The ${sample} sample is an image, and no registry is given.`, remedy);
  }
  return { runtime: 'docker', image: sampleImage(sample, size, registry) };
}

/** `registry` is a host, with or without a path after it. */
export function sampleImage(sample: ImageSample, size: number, registry: string): string {
  checkSize(size);
  const [, host = '', path = ''] = /^((?:https?:\/\/)?[^/]*)\/?(.*?)\/?$/s.exec(registry) ?? [];
  const name = parseRegistryName(host);
  const repository = `${path && `${path}/`}edgetide-${sample}`;
  if (isRepository(repository)) return `${name}/${repository}:${size}mb`;
  const remedy = 'Use lower-case letters and digits, as in registry.example:5000/lab.';
  throw new EdgetideError('invalid', `${quote(path)} is not a path in a registry.`, remedy);
}

function checkSize(size: number): void {
  if (isContentSize(size)) return;
  const remedy = `Give a size from ${CONTENT_SIZES.least} to ${CONTENT_SIZES.most}.`;
  throw new EdgetideError('invalid', `A sample cannot hold ${size} MB of content.`, remedy);
}

/** Returns a small web service that runs as processes of this Node.js, at the paper's 20 requests per instance. */
export function sampleService(name: string, port: number): Service {
  const build = { runtime: 'process', command: [process.execPath, SAMPLE_SERVER] };
  return parseService({
    name,
    port,
    capacity: 20,
    replicas: { min: 1, max: 30 },
    placement: 'fewest',
    health: { path: '/healthz' },
    builds: { blue: build, green: build },
  });
}

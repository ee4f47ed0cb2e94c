import { machine } from 'node:os';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { ociArchitecture, type RegistryAccess } from '../../../lib/model/image.ts';
import { pushContainer } from '../../../repository/push.ts';
import { type ImageSample, SAMPLE_CONTENT, sampleImage } from './builds.ts';
import { sampleContent } from './content.ts';
import { type BaseImage, flaskBase, nginxBase, packLayer } from './layers.ts';

export interface SampleImages {
  /** A host, with or without a path after it. */
  registry: string;
  access?: RegistryAccess;
  samples: readonly ImageSample[];
  /** In MB. */
  sizes: readonly number[];
  onPushed?(image: PushedSample): void;
}

export interface PushedSample {
  sample: ImageSample;
  size: number;
  /** By tag. */
  image: string;
  /** By digest. */
  reference: string;
  /** What a host with none of its layers pulls. */
  bytes: number;
}

const BASES: Record<ImageSample, () => Promise<BaseImage>> = { nginx: nginxBase, flask: flaskBase };

/** Builds each sample at each size from this machine's programs. A bad size or a missing program stops it before any push. */
export async function pushSampleImages(wanted: SampleImages): Promise<PushedSample[]> {
  if (process.platform !== 'linux') {
    const problem = 'The sample images are made from this machine’s programs, and it does not run Linux.';
    throw new EdgetideError('invalid', problem, 'Run this on a Linux machine with the hosts’ architecture.');
  }
  const { registry, access, onPushed } = wanted;
  const plans = [...new Set(wanted.samples)].map((sample) => ({
    sample,
    images: [...new Set(wanted.sizes)].map((size) => ({ size, image: sampleImage(sample, size, registry) })),
  }));
  const prepared = await Promise.all(
    plans.map(async (plan) => {
      const { entries, ...run } = await BASES[plan.sample]();
      return { ...plan, run, base: await packLayer(entries, { compress: true }) };
    }),
  );

  const architecture = ociArchitecture(machine());
  const all: PushedSample[] = [];
  for (const { sample, images, run, base } of prepared) {
    for (const { size, image } of images) {
      const file = { path: `/www${SAMPLE_CONTENT}`, bytes: sampleContent(size) };
      const layers = [base, await packLayer([file], { compress: false })];
      const { reference, size: bytes } = await pushContainer(image, access, { architecture, ...run, layers });
      const pushed = { sample, size, image, reference, bytes };
      all.push(pushed);
      onPushed?.(pushed);
    }
  }
  return all;
}

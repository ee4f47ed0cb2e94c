import { machine } from 'node:os';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { ociArchitecture, type RegistryAccess } from '../../../lib/model/image.ts';
import { pushContainer } from '../../../repository/push.ts';
import { type ImageSample, SAMPLE_CONTENT, sampleImage } from './builds.ts';
import { sampleContent } from './content.ts';
import { flaskBase, nginxBase, packLayer } from './layers.ts';

interface SampleImages {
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
  /** The image's reference by tag. */
  image: string;
  /** The image's reference by digest. */
  reference: string;
  /** The size of a pull by a host that has none of the image's layers. */
  bytes: number;
}

/** Builds the samples from this machine's programs. A bad size or a missing program stops it before any push. */
export async function pushSampleImages(wanted: SampleImages): Promise<PushedSample[]> {
  if (process.platform !== 'linux') {
    const problem = 'The sample images are made from this machine’s programs, and it does not run Linux.';
    throw new EdgetideError('invalid', problem, 'Run this on a Linux machine with the hosts’ architecture.');
  }
  const { registry, access, onPushed } = wanted;
  const sizes = [...new Set(wanted.sizes)];
  const prepared = await Promise.all(
    [...new Set(wanted.samples)].map(async (sample) => {
      const images = sizes.map((size) => ({ size, image: sampleImage(sample, size, registry) }));
      const { entries, ...run } = await { nginx: nginxBase, flask: flaskBase }[sample]();
      return { sample, images, run, base: await packLayer(entries, { compress: true }) };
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

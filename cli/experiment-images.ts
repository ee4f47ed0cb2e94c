import { type Command, Option } from 'commander';
import { IMAGE_SAMPLES, type ImageSample, sampleImage } from '../evaluation/experiment/samples/builds.ts';
import { CONTENT_SIZES } from '../evaluation/experiment/samples/content.ts';
import type { PushedSample } from '../evaluation/experiment/samples/images.ts';
import { numberBetween } from '../lib/model/fields.ts';
import { parseReference } from '../repository/reference.ts';
import { formatSize } from '../repository/size.ts';
import { accessTo } from './support/logins.ts';
import { numberOption } from './support/options.ts';

interface ImagesOptions {
  sample: ImageSample[];
  size: number[];
  plainHttp?: boolean;
  json?: boolean;
}

/** Those of Valsamas et al. */
const PAPER_SIZES = [1, 5, 10, 20];

export function addImagesCommand(parent: Command): void {
  const parseSize = numberOption(numberBetween(CONTENT_SIZES.least, CONTENT_SIZES.most));
  const addSize = (text: string, sizes: number[]): number[] => [
    ...(sizes === PAPER_SIZES ? [] : sizes),
    parseSize(text),
  ];
  parent
    .command('images')
    .description('build the sample images from this machine’s nginx and Flask, and push them')
    .argument('<registry>', 'such as registry.example:5000, or registry.example:5000/lab')
    .addOption(new Option('--sample <name...>', 'which to build').choices(IMAGE_SAMPLES).default(IMAGE_SAMPLES))
    .option('--size <MB...>', 'of the content; each makes an image', addSize, PAPER_SIZES)
    .option('--plain-http', 'reach the registry without TLS')
    .option('--json', 'print JSON')
    .action(pushImages);
}

async function pushImages(registry: string, options: ImagesOptions): Promise<void> {
  const { sample: samples, size: sizes, json } = options;
  const access = accessTo(parseReference(sampleImage('nginx', 1, registry)).registry, options);
  const onPushed = ({ image, bytes, reference }: PushedSample): void => {
    if (!json) console.log(`${reference.slice(-64, -52)}  ${formatSize(bytes).padStart(7)}  ${image}`);
  };
  const { pushSampleImages } = await import('../evaluation/experiment/samples/images.ts');
  const images = await pushSampleImages({ registry, access, samples, sizes, onPushed });
  if (json) console.log(JSON.stringify({ images }));
}

// What an image holds for each platform. `apply` and the agent both choose through here, so they agree.

import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { EdgetideError } from '../lib/model/errors.ts';
import { checkUnikernel } from '../lib/model/flavour-rules.ts';
import { HYPERVISORS, type ImagePart, ociArchitecture, type ResolvedImage } from '../lib/model/image.ts';
import { ignoreNotFound } from './failures.ts';
import { findFile } from './layers.ts';
import {
  type Descriptor,
  type Index,
  kindOf,
  MANIFEST_TYPES,
  type Manifest,
  parseDocument,
  totalSize,
} from './manifest.ts';
import {
  imageConfigSchema,
  KRAFT_SYSTEMS,
  kraftPackage,
  type PackedUnikernel,
  refuseFirecracker,
  UnsupportedImage,
  type UruncSettings,
  uruncImage,
  uruncSettings,
} from './published.ts';
import { LARGEST_DOCUMENT, mapInBatches } from './registry.ts';
import type { PlainUnikernel, Platform, RemoteImage } from './remote-image.ts';

export type ImageKind = ResolvedImage['kind'];
export type Unikernel = PlainUnikernel | PackedUnikernel;

/** One platform of an image. */
interface Variant {
  architecture: string;
  size: number;
  /** Absent for a container. */
  unikernel?: Unikernel;
}

const SYSTEMS: readonly string[] = ['linux', ...HYPERVISORS];
// Builders add /urunc.json last, in a layer of its own, so no large layer is downloaded in search of it.
const URUNC_FILE = { path: '/urunc.json', topLayers: 4, mostBytes: 2 ** 16, limitBytes: 2 ** 26 };

async function readUruncFile(image: RemoteImage, { layers }: Manifest): Promise<UruncSettings | undefined> {
  const { path, topLayers, mostBytes, limitBytes } = URUNC_FILE;
  const small = layers.slice(-topLayers).filter(({ size }) => size <= LARGEST_DOCUMENT);
  const tars = small.map((layer) => ({
    ...layer,
    open: async () => Readable.from([await image.blob(layer, 'layer')]),
  }));
  const take = async (content: AsyncIterable<Buffer>, size: number): Promise<Buffer | undefined> =>
    size <= mostBytes ? buffer(content) : undefined;
  const bytes = await findFile(tars, path, { image: image.name, limitBytes, take }).catch(ignoreNotFound);
  return bytes && uruncSettings(parseDocument(z.record(z.string(), z.string()), bytes, `${path} in ${image.name}`));
}

function packedVariant(unikernel: PackedUnikernel): Variant {
  const { config, layers, paths } = unikernel;
  checkUnikernel(config, Object.keys(paths) as ImagePart[]);
  return { architecture: config.architecture, size: totalSize(layers), unikernel };
}

async function variantOf(
  image: RemoteImage,
  manifest: Manifest,
  wanted: ImageKind | undefined,
  entry?: Descriptor,
): Promise<Variant | undefined> {
  const size = totalSize(manifest.layers);
  const kind = kindOf(manifest, image.name);
  if (kind === undefined) return undefined;
  if (kind === 'unikernel') {
    const unikernel = await image.unikernel(manifest, entry);
    return { architecture: unikernel.config.architecture, size, unikernel };
  }
  // The index has said all that matters of a container.
  if (wanted === 'container' && entry?.platform?.os === 'linux') {
    return { architecture: entry.platform.architecture, size };
  }
  const described = { ...(await image.config(manifest, imageConfigSchema.partial())), ...entry?.platform };
  const { os = '', architecture = '' } = described;
  const whole = { ...described, os, architecture };
  if (KRAFT_SYSTEMS.includes(os)) return packedVariant(kraftPackage(manifest, whole, image.name));
  if (os !== 'linux') return undefined;
  if (wanted === 'container') return { architecture, size };
  const settings =
    uruncSettings(manifest.annotations) ??
    uruncSettings(described.config?.Labels) ??
    (wanted && (await readUruncFile(image, manifest)));
  return settings ? packedVariant(uruncImage(manifest, whole, settings, image.name)) : { architecture, size };
}

/** Returns one variant for each platform. It downloads only small documents and, for a wanted unikernel, small layers. */
export async function variantsOf(
  image: RemoteImage,
  content: Manifest | Index,
  wanted: ImageKind | undefined,
): Promise<Variant[]> {
  if ('config' in content) return [await variantOf(image, content, wanted)].filter((each) => each !== undefined);
  // Attestations name the system "unknown", so they drop out here.
  const entries = content.manifests.filter(
    ({ mediaType, platform }) => MANIFEST_TYPES.includes(mediaType) && (!platform || SYSTEMS.includes(platform.os)),
  );
  if (entries.length === 0 && content.manifests.some(({ platform }) => platform?.os === 'fc')) {
    refuseFirecracker(image.name);
  }
  const refusals: unknown[] = [];
  // One platform that cannot be booted does not spoil the others.
  const passOver = (error: unknown): undefined => {
    if (!(error instanceof UnsupportedImage)) throw error;
    refusals.push(error);
  };
  const found = await mapInBatches(entries, async (entry) => {
    // A mirror may hold only some of the platforms that an index lists.
    const child = await image.manifest(entry).catch(ignoreNotFound);
    return child && 'config' in child.content
      ? variantOf(image, child.content, wanted, entry).catch(passOver)
      : undefined;
  });
  if (refusals.length > 0 && !found.some(Boolean)) throw refusals[0];
  // Variants such as arm/v6 and arm/v7 count once. So do kernels that differ in their options, of which one may work.
  const byPlatform = Map.groupBy(
    found.filter((each) => each !== undefined),
    ({ unikernel, architecture }) => `${unikernel?.config.hypervisor}/${architecture}`,
  );
  const takesAddress = ({ unikernel }: Variant): boolean => unikernel?.config.unikraft?.takesAddress !== false;
  return [...byPlatform.values()].flatMap((same) => same.find(takesAddress) ?? same.slice(0, 1));
}

/** Returns the unikernel of `image` that runs on `platform`, or throws with what it has instead. */
export async function findUnikernel(image: RemoteImage, platform: Platform): Promise<Unikernel> {
  const { hypervisor, secondChoice = hypervisor, architecture } = platform;
  const nameOf = (system: string, machine: string): string => `${system}/${ociArchitecture(machine)}`;
  const choices = [hypervisor, secondChoice].map((each) => nameOf(each, architecture));
  const { content } = await image.manifest();
  const listed = 'manifests' in content ? content.manifests : [];
  const listedName = ({ platform }: Descriptor): string => nameOf(platform?.os ?? '', platform?.architecture ?? '');
  // A urunc image is listed as Linux.
  const mayFit = (entry: Descriptor): boolean =>
    !entry.platform || [...choices, nameOf('linux', architecture)].includes(listedName(entry));
  const variants = await variantsOf(
    image,
    'config' in content ? content : { manifests: listed.filter(mayFit) },
    'unikernel',
  );
  const unikernels = variants.flatMap(({ unikernel }) => unikernel ?? []);
  const names = unikernels.map(({ config }) => nameOf(config.hypervisor, config.architecture));
  const [found] = choices.flatMap((choice) => unikernels[names.indexOf(choice)] ?? []);
  if (found) return found;

  const others = [...names, ...listed.filter((entry) => !mayFit(entry)).map(listedName)];
  const isContainer = variants.length > unikernels.length;
  if (isContainer || others.length === 0) {
    const problem = `The image ${image.name} is ${isContainer ? 'a container image, ' : ''}not a unikernel.`;
    const remedy = `${isContainer ? 'Run it with `runtime: docker`, or store' : 'Store'} a unikernel with \`edgetide image push\`.`;
    throw new EdgetideError('invalid', problem, remedy);
  }
  const problem = `The image ${image.name} is for ${others.join(', ')}, not for ${choices[0]}.`;
  const remedy = `Add one with \`edgetide image push --add --hypervisor ${hypervisor} --arch ${architecture}\`, and apply again.`;
  throw new EdgetideError('invalid', problem, remedy);
}

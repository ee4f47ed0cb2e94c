// Unikernel images as other tools publish them: kraftkit's packages, and the container images that urunc runs.
import { gunzipSync } from 'node:zlib';
import { packLayer } from '../../evaluation/experiment/samples/layers.ts';
import type { RegistryAccess } from '../../lib/model/image.ts';
import { digestOf } from '../../repository/digest.ts';
import { type Descriptor, OCI_CONFIG, OCI_INDEX, OCI_LAYER, OCI_MANIFEST } from '../../repository/manifest.ts';
import { bytesBlob, Uploader } from '../../repository/upload.ts';

/** An image that is in no registry yet. Each blob follows those that it names, so the last is the image itself. */
export type Packed = { mediaType: string; bytes: Buffer }[];

/** Contents by absolute path. */
type Files = Record<string, Buffer | string>;

interface Program {
  cmd?: string[];
  /** Each as NAME=value. */
  env?: string[];
}

export interface KraftkitTarget extends Program {
  kernel: Buffer;
  initrd?: Buffer;
  /** The kernel with its symbols, in a layer that has no annotation. */
  debug?: Buffer;
  /** qemu, xen or fc. */
  os?: string;
  architecture?: string;
  version?: string;
  /** The kernel's configuration, each as CONFIG_NAME=value. null leaves it out, as --no-kconfig does. */
  features?: string[] | null;
}

export interface UruncImage extends Program {
  /** Without their prefix: unikernelType, hypervisor, binary, and any of the optional ones. */
  keys: Record<string, string>;
  /** The lowest first. */
  layers: Files[];
  /** Where the keys are written. The file goes in a last layer of its own. */
  places?: ('annotations' | 'labels' | 'file')[];
  /** Of annotations and labels. The file's values are always in base64. */
  encoding?: keyof typeof ENCODINGS;
  entrypoint?: string[];
  architecture?: string;
}

/** The options with which a Unikraft kernel takes an address, an environment and an initrd from its command line. */
export const UNIKRAFT_FEATURES = [
  'CONFIG_LIBPOSIX_ENVIRON=y',
  'CONFIG_LIBPOSIX_ENVIRON_LIBPARAM=y',
  'CONFIG_LIBRAMFS=y',
  'CONFIG_LIBUKCPIO=y',
  'CONFIG_LIBUKLIBPARAM=y',
  'CONFIG_LIBUKNETDEV=y',
  'CONFIG_LIBUKNETDEV_EINFO_LIBPARAM=y',
  'CONFIG_LIBVFSCORE=y',
  'CONFIG_LIBVFSCORE_AUTOMOUNT=y',
  'CONFIG_LIBVFSCORE_AUTOMOUNT_UP=y',
];

const PLAIN_LAYER = 'application/vnd.oci.image.layer.v1.tar';
const KRAFTKIT_FILES = [
  ['kernel', '/unikraft/bin/kernel', 'org.unikraft.kernel.image'],
  ['debug', '/unikraft/bin/kernel.dbg', undefined],
  ['initrd', '/unikraft/bin/initrd', 'org.unikraft.kernel.initrd'],
] as const;

const base64 = (text: string): string => Buffer.from(text).toString('base64');
const ENCODINGS = { plain: (text: string) => text, base64, prefixed: (text: string) => `b64:${base64(text)}` };

/** What `kraft pkg` makes: an index with an entry for each target, whose layers are plain archives of one file. */
export async function kraftkitPackage(...targets: KraftkitTarget[]): Promise<Packed> {
  const packed: Packed = [];
  const manifests: Descriptor[] = [];
  for (const target of targets) {
    const { os = 'qemu', architecture = 'x86_64', version = '0.17.0', features = UNIKRAFT_FEATURES } = target;
    const platform = { architecture, os, 'os.version': version, 'os.features': features?.toSorted() };
    const layers: Descriptor[] = [];
    for (const [part, path, key] of KRAFTKIT_FILES) {
      const bytes = target[part];
      if (!bytes) continue;
      const archive = gunzipSync((await layerOf({ [path]: bytes })).gzipped);
      layers.push({ ...add(packed, PLAIN_LAYER, archive), annotations: key && { [key]: path } });
    }
    const rootfs = { type: 'layers', diff_ids: layers.map(({ digest }) => digest) };
    const settings = { ...platform, config: { Env: target.env, Cmd: target.cmd }, rootfs };
    const config = { ...add(packed, OCI_CONFIG, settings), platform };
    const annotations = { 'org.unikraft.kernel.version': version, 'sh.kraftkit.version': '0.9.4' };
    manifests.push({ ...addManifest(packed, OCI_MANIFEST, { config, layers, annotations }), annotations, platform });
  }
  addManifest(packed, OCI_INDEX, { manifests });
  return packed;
}

/** An ordinary Linux image with gzipped layers, and the keys that tell urunc what to boot. */
export async function uruncImage(image: UruncImage): Promise<Packed> {
  const { places = ['annotations', 'labels', 'file'], encoding = 'plain', architecture = 'amd64' } = image;
  const keysIn = (place: (typeof places)[number], encode = ENCODINGS[encoding]) => {
    const entries = Object.entries(image.keys).map(([key, value]) => [`com.urunc.unikernel.${key}`, encode(value)]);
    return places.includes(place) ? Object.fromEntries(entries) : undefined;
  };
  const file = keysIn('file', base64);
  const contents = [...image.layers, ...(file ? [{ '/urunc.json': JSON.stringify(file) }] : [])];
  const archives = await Promise.all(contents.map(layerOf));

  const packed: Packed = [];
  const layers = archives.map(({ gzipped }) => add(packed, OCI_LAYER, gzipped));
  const config = add(packed, OCI_CONFIG, {
    architecture,
    os: 'linux',
    config: { Env: image.env, Entrypoint: image.entrypoint, Cmd: image.cmd, Labels: keysIn('labels') },
    rootfs: { type: 'layers', diff_ids: archives.map(({ diffId }) => diffId) },
  });
  addManifest(packed, OCI_MANIFEST, { config, layers, annotations: keysIn('annotations') });
  return packed;
}

/** Puts the image in a `fakeRegistry`, and returns the descriptor for its `name` or `tag`. */
export function storeIn(registry, packed: Packed): Descriptor {
  return packed.map(({ mediaType, bytes }) => registry.put(mediaType, bytes)).at(-1);
}

/** Pushes the image to a real registry, under the tag in `image`. */
export async function publish(image: string, access: RegistryAccess | undefined, packed: Packed): Promise<void> {
  const uploader = new Uploader(image, access);
  for (const blob of packed) {
    const { mediaType, bytes } = blob;
    if (mediaType !== OCI_MANIFEST && mediaType !== OCI_INDEX) await uploader.putBlob(bytesBlob(bytes));
    else await uploader.putManifest(mediaType, JSON.parse(`${bytes}`), blob === packed.at(-1) ? 'tag' : 'digest');
  }
}

function layerOf(files: Files) {
  const entries = Object.entries(files).map(([path, content]) => ({ path, bytes: Buffer.from(content) }));
  return packLayer(entries, { compress: true });
}

function add(packed: Packed, mediaType: string, content: Buffer | object): Descriptor {
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
  packed.push({ mediaType, bytes });
  return { mediaType, digest: digestOf(bytes), size: bytes.length };
}

function addManifest(packed: Packed, mediaType: string, fields: object): Descriptor {
  return add(packed, mediaType, { schemaVersion: 2, mediaType, ...fields });
}

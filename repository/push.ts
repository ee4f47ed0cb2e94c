import { refuseConflict } from '../lib/model/errors.ts';
import { checkUnikernel } from '../lib/model/flavour-rules.ts';
import {
  HYPERVISORS,
  IMAGE_PARTS,
  type ImagePart,
  type RegistryAccess,
  type UnikernelConfig,
} from '../lib/model/image.ts';
import { ignoreNotFound } from './failures.ts';
import { checkPlatform, readKernel } from './kernel-headers.ts';
import {
  type Descriptor,
  kindOf,
  layerType,
  OCI_CONFIG,
  OCI_INDEX,
  OCI_LAYER,
  OCI_MANIFEST,
  totalSize,
  UNIKERNEL_CONFIG,
} from './manifest.ts';
import { pinnedTo } from './reference.ts';
import { isFor, RemoteImage } from './remote-image.ts';
import { bytesBlob, descriptorOf, fileBlob, jsonBlob, type LocalBlob, Uploader } from './upload.ts';

export interface PushProgress {
  part: ImagePart;
  stage: 'reading' | 'sending' | 'sent' | 'present';
  done: number;
  size: number;
}

export interface Push {
  config: UnikernelConfig;
  files: Partial<Record<ImagePart, string>>;
  /** Keep the tag's other platforms. */
  add?: boolean;
  onProgress?(progress: PushProgress): void;
}

export interface Pushed {
  /** By digest: that of the index, if there is one. */
  reference: string;
  /** The size of this platform's files. */
  size: number;
  /** Every platform that the tag now has, such as "xen/amd64". */
  platforms: string[];
}

/** Stores a unikernel under a tag. The tag moves last, so a push that fails leaves it as it was. */
export async function pushImage(image: string, access: RegistryAccess | undefined, push: Push): Promise<Pushed> {
  const { config, files, add, onProgress } = push;
  const uploader = new Uploader(image, access);
  const parts = IMAGE_PARTS.filter((part) => files[part] !== undefined);
  checkUnikernel(config, parts);
  const blobs = new Map<ImagePart, LocalBlob>();
  for (const part of parts) {
    const onRead = (done: number, size: number): void => onProgress?.({ part, stage: 'reading', done, size });
    blobs.set(part, await fileBlob(part, files[part] ?? '', onRead));
  }
  // A file with no known headers is stored all the same, since a newer agent may know them.
  const kernel = files.kernel && (await readKernel(files.kernel));
  if (kernel) checkPlatform(kernel, config);

  // This only fails early. The tag is read again after the upload, since another push may have added to it.
  if (add) await entriesUnder(uploader);
  for (const [part, blob] of blobs) {
    const onSent = (done: number, size: number): void => onProgress?.({ part, stage: 'sending', done, size });
    const stage = (await uploader.putBlob(blob, onSent)) ? 'sent' : 'present';
    onProgress?.({ part, stage, done: blob.size, size: blob.size });
  }
  const configBlob = jsonBlob(config);
  await uploader.putBlob(configBlob);

  const layers = [...blobs].map(([part, blob]) => ({
    ...descriptorOf(layerType(part), blob),
    annotations: { 'org.opencontainers.image.title': part },
  }));
  const manifest = { config: descriptorOf(UNIKERNEL_CONFIG, configBlob), layers };
  let top = await uploader.putManifest(OCI_MANIFEST, manifest, add ? 'digest' : 'tag');
  let manifests: Descriptor[] = [{ ...top, platform: platformOf(config) }];
  if (add) {
    const others = (await entriesUnder(uploader)).filter((entry) => !isFor(entry, config));
    // Sorted, so that the digest does not depend on the order of the pushes.
    manifests = [...others, ...manifests].sort((a, b) => nameOf(a).localeCompare(nameOf(b), 'en'));
    top = await uploader.putManifest(OCI_INDEX, { manifests }, 'tag');
  }
  return {
    reference: pinnedTo(top.digest, uploader.reference),
    size: totalSize(layers),
    platforms: manifests.map(nameOf),
  };
}

function platformOf({ hypervisor, architecture }: UnikernelConfig): Descriptor['platform'] {
  return { os: hypervisor, architecture };
}

function nameOf({ platform }: Descriptor): string {
  return `${platform?.os}/${platform?.architecture}`;
}

/** Returns what the tag holds now, as the entries of an index. */
async function entriesUnder({ registry, reference }: Uploader): Promise<Descriptor[]> {
  const image = new RemoteImage(registry, reference);
  const found = await image.manifest().catch(ignoreNotFound);
  if (!found) return [];
  const { content, digest, size } = found;
  if ('manifests' in content) {
    if (content.manifests.every(({ platform }) => HYPERVISORS.some((name) => name === platform?.os))) {
      return content.manifests;
    }
  } else if (kindOf(content, image.name) === 'unikernel') {
    const { config } = await image.unikernel(content);
    return [{ mediaType: OCI_MANIFEST, digest, size, platform: platformOf(config) }];
  }
  const problem = `${image.name} is not a unikernel, so no platform can be added to it.`;
  refuseConflict(problem, 'Use another tag, or leave out --add to replace it.');
}

export interface Layer {
  gzipped: Buffer;
  /** The digest of its archive before compression. */
  diffId: string;
}

export interface Container {
  architecture: string;
  command: string[];
  /** Each as NAME=value. */
  env: string[];
  /** The lowest first. */
  layers: Layer[];
}

/** Stores a Linux container under a tag. It records no date, so the same container always has the same digest. */
export async function pushContainer(
  image: string,
  access: RegistryAccess | undefined,
  { architecture, command, env, layers }: Container,
): Promise<Pushed> {
  const uploader = new Uploader(image, access);
  const rootfs = { type: 'layers', diff_ids: layers.map(({ diffId }) => diffId) };
  const config = jsonBlob({ architecture, os: 'linux', config: { Cmd: command, Env: env }, rootfs });
  const blobs = layers.map(({ gzipped }) => bytesBlob(gzipped));
  for (const blob of [...blobs, config]) await uploader.putBlob(blob);
  const manifest = {
    config: descriptorOf(OCI_CONFIG, config),
    layers: blobs.map((blob) => descriptorOf(OCI_LAYER, blob)),
  };
  const { digest } = await uploader.putManifest(OCI_MANIFEST, manifest, 'tag');
  return {
    reference: pinnedTo(digest, uploader.reference),
    size: totalSize(blobs),
    platforms: [`linux/${architecture}`],
  };
}

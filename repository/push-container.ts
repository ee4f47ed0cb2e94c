import type { RegistryAccess } from '../lib/model/image.ts';
import { OCI_CONFIG, OCI_LAYER, OCI_MANIFEST, totalSize } from './manifest.ts';
import { describe, type Pushed, pushTarget, putManifest } from './push.ts';
import { formatReference } from './reference.ts';
import { bytesBlob, jsonBlob, uploadBlob } from './upload.ts';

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
  const { reference, registry } = pushTarget(image, access);
  const rootfs = { type: 'layers', diff_ids: layers.map(({ diffId }) => diffId) };
  const config = jsonBlob({ architecture, os: 'linux', config: { Cmd: command, Env: env }, rootfs });
  const blobs = layers.map(({ gzipped }) => bytesBlob(gzipped));
  for (const blob of [...blobs, config]) await uploadBlob(registry, reference.repository, blob);

  const manifest = {
    mediaType: OCI_MANIFEST,
    config: describe(OCI_CONFIG, config),
    layers: blobs.map((blob) => describe(OCI_LAYER, blob)),
  };
  const { digest } = await putManifest(registry, reference.repository, manifest, reference.tag);
  const pinned = formatReference({ ...reference, tag: undefined, digest });
  return { reference: pinned, size: totalSize(blobs), platforms: [`linux/${architecture}`] };
}

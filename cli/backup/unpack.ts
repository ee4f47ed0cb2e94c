import { createHash } from 'node:crypto';
import { appendFileSync, createReadStream, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Parser, type ReadEntry } from 'tar';
import { MIGRATIONS } from '../../fleet/state/index.ts';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';
import { flush } from '../../lib/support/flush.ts';
import { type BackedUpFile, DATA, damaged, foreign, MANIFEST, type Manifest, parseManifest } from './manifest.ts';

const LARGEST_MANIFEST = 64 * 2 ** 20;

/** Writes only plain files that the manifest lists, so no entry can be a link or lead out of `folder`. */
export async function unpack(archive: string, folder: string, signal?: AbortSignal): Promise<Manifest> {
  let manifest: Manifest | undefined;
  let isOurs = false;
  const awaited = new Map<string, BackedUpFile>();

  function readManifest(entry: ReadEntry): void {
    if (entry.path !== MANIFEST || entry.size > LARGEST_MANIFEST) throw foreign(archive);
    isOurs = true;
    const chunks: Buffer[] = [];
    entry.on('end', () => {
      manifest = parseManifest(Buffer.concat(chunks).toString(), archive, MIGRATIONS.length);
      for (const file of manifest.files) awaited.set(`${DATA}/${file.path}`, file);
    });
    entry.on('data', (chunk) => chunks.push(chunk));
  }

  function readFile(entry: ReadEntry): void {
    const file = awaited.get(entry.path);
    if (entry.type !== 'File' || entry.size !== file?.size)
      throw damaged(archive, `${quote(entry.path)} is not as listed`);
    const [target, hash] = [join(folder, file.path), createHash('sha256')];
    mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    writeFileSync(target, '', { flag: 'wx', mode: file.executable ? 0o700 : 0o600 });
    entry.on('end', () => {
      if (hash.digest('hex') !== file.sha256) throw damaged(archive, `${quote(file.path)} fails its checksum`);
      flush(target);
      awaited.delete(entry.path);
    });
    entry.on('data', (chunk) => {
      hash.update(chunk);
      appendFileSync(target, chunk);
    });
  }

  // The parser calls all of this from within write(), so whatever is thrown comes out there.
  const parser = new Parser({ strict: true, onReadEntry: (entry) => (manifest ? readFile : readManifest)(entry) });
  try {
    // A failure of either stream shows in the loop.
    const chunks = pipeline(createReadStream(archive, { signal }), createGunzip(), () => undefined);
    for await (const chunk of chunks) parser.write(chunk);
    parser.end();
  } catch (error) {
    const code = codeOf(error) ?? '';
    if (!/^(Z|TAR)_/.test(code)) throw error;
    throw isOurs || code === 'Z_BUF_ERROR' ? damaged(archive, messageOf(error)) : foreign(archive);
  }
  if (!manifest) throw foreign(archive);
  const [missing] = awaited.values();
  if (missing) throw damaged(archive, `${quote(missing.path)} is missing`);
  return manifest;
}

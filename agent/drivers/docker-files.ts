import type Docker from 'dockerode';
import type { PlacedFile } from '../configuration.ts';

/** Writes into a container that has not started. The files go with it, and Docker makes any folder that they lack. */
export async function putFiles(container: Docker.Container, files: readonly PlacedFile[]): Promise<void> {
  if (files.length === 0) return;
  const { Header, Pack, ReadEntry } = await import('tar');
  const archive = new Pack();
  for (const { path, content, mode, owner } of files) {
    const fields = { path: path.slice(1), size: content.length, mode, uid: owner, gid: owner, mtime: new Date() };
    const entry = new ReadEntry(new Header({ type: 'File', ...fields }));
    archive.add(entry);
    entry.end(content);
  }
  await container.putArchive(await archive.end().concat(), { path: '/', noOverwriteDirNonDir: true });
}

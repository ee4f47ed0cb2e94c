import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { chmod, lstat, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const CACHE = join(tmpdir(), 'edgetide-xen-cache');
const builds = new Map<string, Promise<string>>();

/** A folder that `build` fills once per recipe, and that later runs find whole or not at all. */
export function cached(name: string, recipe: string[], build: (dir: string) => Promise<void>): Promise<string> {
  const hash = createHash('sha256').update(JSON.stringify(recipe)).digest('hex');
  const dir = join(CACHE, `${name}-${hash.slice(0, 12)}`);
  const result = builds.get(dir) ?? findOrBuild(dir, build);
  builds.set(dir, result);
  return result;
}

/** The text of files and folders of this harness, for a recipe. */
export function sources(...names: string[]): string[] {
  return names.flatMap((name) => {
    const path = join(import.meta.dirname, name);
    if (statSync(path).isFile()) return [name, readFileSync(path, 'utf8')];
    return sources(...readdirSync(path).map((entry) => join(name, entry)));
  });
}

async function findOrBuild(dir: string, build: (dir: string) => Promise<void>): Promise<string> {
  await mkdir(CACHE, { recursive: true, mode: 0o755 });
  // Root boots what is in here, and anyone may make a folder of this name.
  if ((await lstat(CACHE)).uid !== process.getuid?.()) throw new Error(`${CACHE} is another user's. Remove it.`);
  if (existsSync(dir)) return dir;

  const draft = await mkdtemp(`${dir}.draft-`);
  try {
    await chmod(draft, 0o755);
    await build(draft);
    await rename(draft, dir).catch((error) => {
      // Another run may have finished the same build first.
      if (!existsSync(dir)) throw error;
    });
    return dir;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

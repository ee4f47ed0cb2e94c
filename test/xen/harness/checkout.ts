import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

export const CHECKOUT = join(import.meta.dirname, '../../..');

// By far the largest dependencies, and only an orchestrator loads them.
const LEFT_OUT = ['node-red', '@flowfuse/node-red-dashboard'];

/** The project's own files and folders, relative to the checkout. */
export function ownFiles(): string[] {
  if (!existsSync(join(CHECKOUT, 'dist'))) throw new Error('There is no dist/ to give to dom0. Run: npm run build');
  return readdirSync(CHECKOUT).filter((name) => name !== 'node_modules' && !name.startsWith('.'));
}

/** The folders of the packages that an agent may load, relative to the checkout. */
export function agentPackages(): string[] {
  const found = new Set<string>();
  const visit = (dir: string): void => {
    const { dependencies = {} } = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
    for (const name of Object.keys(dependencies)) {
      const path = LEFT_OUT.includes(name) ? undefined : installed(name, dir);
      if (!path || found.has(path)) continue;
      found.add(path);
      visit(path);
    }
  };
  visit(CHECKOUT);
  const paths = [...found];
  const outermost = paths.filter((path) => !paths.some((other) => path.startsWith(`${other}/`)));
  return outermost.map((path) => relative(CHECKOUT, path));
}

function installed(name: string, from: string): string | undefined {
  const path = join(from, 'node_modules', name);
  if (existsSync(path)) return path;
  return from === CHECKOUT ? undefined : installed(name, dirname(from));
}

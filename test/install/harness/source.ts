import { cpSync, existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../../../package.json' with { type: 'json' };
import { findProgram } from '../../support/system-path.ts';
import { fitEnvironment } from './environment.ts';
import { run } from './program.ts';

const CHECKOUT = join(import.meta.dirname, '../../..');

export { manifest };

/** A repository of the files that git does not ignore, so that changes are tested before they are committed. */
export async function snapshot(workspace) {
  const git = findProgram('git', 'Run `apt-get install git`.');
  const cwd = workspace.folder('repository');
  const env = fitEnvironment(workspace);
  const files = await run(git, ['-C', CHECKOUT, 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd,
    env,
  });
  for (const file of files.split('\0')) {
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(cwd, file));
  }
  // The developer's own hooks and signing key have no part in this commit.
  const place = { cwd, env: { ...env, GIT_CONFIG_GLOBAL: '/dev/null' } };
  await run(git, ['init', '--quiet', '--initial-branch=main'], place);
  await run(git, ['add', '.'], place);
  await run(git, ['-c', 'user.name=Test', '-c', 'user.email=test@edge.test', 'commit', '-qm', 'Snapshot'], place);
  return cwd;
}

/** Resolves to the path of a tarball that `npm pack` has built from a snapshot. */
export async function pack(workspace) {
  const cwd = await snapshot(workspace);
  // The build needs only the compiler, and borrowing it saves an install.
  symlinkSync(join(CHECKOUT, 'node_modules'), join(cwd, 'node_modules'));
  const output = await run('npm', ['pack', '--silent'], { cwd, env: fitEnvironment(workspace) });
  return join(cwd, output.trim().split('\n').at(-1));
}

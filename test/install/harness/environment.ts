import { writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { findProgram, SYSTEM_PATH } from '../../support/system-path.ts';

// `npm run` and the test runner set these, and they would tie a child to this checkout.
const INHERITED = /^(npm_(?!config_)|npm_config_local_prefix$|INIT_CWD$|NODE$|NODE_PATH$|NODE_TEST_|EDGETIDE_)/;

/** A user's shell, with whatever Node.js the system has, and temporary files kept in the workspace. */
export function systemEnvironment(workspace, firstOnPath = []) {
  findProgram('npm', 'Install Node.js with npm.');
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !INHERITED.test(name))),
    PATH: [...firstOnPath, ...SYSTEM_PATH].join(delimiter),
    TMPDIR: workspace.folder('tmp'),
    XDG_DATA_HOME: workspace.folder('data'),
    // Otherwise npm leaves a cache of its own in TMPDIR.
    NODE_DISABLE_COMPILE_CACHE: '1',
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    npm_config_fund: 'false',
    npm_config_update_notifier: 'false',
  };
}

/** The same, with a Node.js that is new enough. */
export function fitEnvironment(workspace, firstOnPath = []) {
  return systemEnvironment(workspace, [...firstOnPath, dirname(process.execPath)]);
}

/** Also much the quicker: given a compiler, npm builds the optional native parts of ssh2. */
export function environmentWithoutCompiler(workspace) {
  const shims = workspace.folder('no-compiler');
  for (const name of ['cc', 'c++', 'gcc', 'g++', 'clang', 'clang++', 'make']) {
    writeFileSync(join(shims, name), `#!/bin/sh\necho '${name}: not found' >&2\nexit 127\n`, { mode: 0o755 });
  }
  const { CC, CXX, MAKE, ...environment } = fitEnvironment(workspace, [shims]);
  return environment;
}

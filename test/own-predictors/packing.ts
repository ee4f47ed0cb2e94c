import { join } from 'node:path';
import { packagePath } from '../../lib/support/paths.ts';
import { fitEnvironment } from '../install/harness/environment.ts';
import { run } from '../install/harness/program.ts';

export const HOLT_WINTERS = 'node-red-edgetide-holt-winters';

/** Resolves to the path of the example package's tarball. */
export async function packHoltWinters(workspace) {
  const place = { cwd: workspace.folder('packed'), env: fitEnvironment(workspace) };
  const name = await run('npm', ['pack', '--silent', packagePath('own-predictors/holt-winters')], place);
  return join(place.cwd, name.trim());
}

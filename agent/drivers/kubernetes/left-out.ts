// Takes the place of detect.ts in dist/agent.mjs.
import { EdgetideError } from '../../../lib/model/errors.ts';
import { examine, type Finding } from '../../doctor/finding.ts';

export function detectCluster(): never {
  const problem = 'The one-file agent, which `host add` installs, has no Kubernetes client.';
  const remedy = 'Install the package, run `edgetide agent --runtime kubernetes`, and add that agent by its URL.';
  throw new EdgetideError('unavailable', problem, remedy);
}

export async function examineCluster(): Promise<Finding[]> {
  return [await examine('kubernetes client', 'fail', detectCluster)];
}

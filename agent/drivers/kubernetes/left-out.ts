import { miss } from '../../doctor/finding.ts';
import type { DriverModule } from '../driver.ts';

function refuse(): never {
  const remedy = 'Install the package, run `edgetide agent --runtime kubernetes`, and add that agent by its URL.';
  return miss('The one-file agent, which `host add` installs, has no Kubernetes client.', remedy);
}

/** Takes the place of index.ts in dist/agent.mjs. */
export default { detect: refuse, checks: () => ({ required: { client: refuse } }) } satisfies DriverModule<unknown>;

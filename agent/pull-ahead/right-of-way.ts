import type { Driver } from '../drivers/driver.ts';
import { overridden } from '../drivers/override.ts';
import type { Puller } from './puller.ts';

/** The driver as deploys use it: the same, except that the puller gives way to its pulls. */
export function withRightOfWay(driver: Driver, puller: Puller): Driver {
  const pull: Driver['pull'] = (spec, signal, options) =>
    spec.image === undefined ? driver.pull(spec, signal, options) : puller.pullNow(driver, spec.image, signal, options);
  return overridden(driver, { pull });
}

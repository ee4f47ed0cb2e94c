import type { Driver } from '../drivers/driver.ts';
import type { Puller } from './puller.ts';

/** The driver as deploys use it: the same, except that the puller gives way to its pulls. */
export function withRightOfWay(driver: Driver, puller: Puller): Driver {
  const pull: Driver['pull'] = (spec, signal, options) =>
    spec.image === undefined ? driver.pull(spec, signal, options) : puller.pullNow(driver, spec.image, signal, options);
  return new Proxy(driver, {
    get(target: Driver, name: keyof Driver): unknown {
      if (name === 'pull') return pull;
      const member = target[name];
      // Private fields are out of a proxy's reach.
      return typeof member === 'function' ? member.bind(target) : member;
    },
  });
}

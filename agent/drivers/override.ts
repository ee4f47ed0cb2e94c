import type { Driver } from './driver.ts';

/** The same driver, but for the methods in `changes`. */
export function overridden(driver: Driver, changes: Partial<Driver>): Driver {
  return new Proxy(driver, {
    get(target: Driver, name: keyof Driver): unknown {
      const member = changes[name] ?? target[name];
      // Private fields are out of a proxy's reach.
      return typeof member === 'function' ? member.bind(target) : member;
    },
  });
}

import { join } from 'node:path';
import { follow } from '../support/command.ts';

const METHODS = ['start', 'pause', 'resume', 'remove', 'list', 'logs', 'consumption', 'traffic'];

/** Starts driver-main.ts on `host`. `open(agent)` gives a driver there that can be used as if it were here. */
export async function remoteDrivers(host, options, patience) {
  const main = follow(
    host.spawn(process.execPath, [join(import.meta.dirname, 'driver-main.ts'), JSON.stringify(options)]),
  );
  await main.line('the drivers have started', undefined, patience);
  let calls = 0;

  async function call(driver, method, args, signal = undefined) {
    const id = ++calls;
    main.child.stdin.write(`${JSON.stringify({ id, driver, method, args })}\n`);
    signal?.addEventListener('abort', () => call(driver, 'abort', [id]));
    const { result, error } = await main.line(`${method} has returned`, (line) => line.id === id, patience);
    if (error !== undefined) throw new Error(error);
    return result;
  }

  return {
    stop: () => main.stop('SIGTERM'),
    async open(agent) {
      const { driver, subnet, offer } = await call(undefined, 'open', [agent]);
      return {
        ...Object.fromEntries(METHODS.map((method) => [method, (...args) => call(driver, method, args)])),
        subnet,
        offer: () => offer,
        pull: (spec) => call(driver, 'pull', [spec]),
        countConnections: async (listeners) => new Map(await call(driver, 'countConnections', [listeners])),
        exited: (id, signal) => call(driver, 'exited', [id], signal),
      };
    },
  };
}

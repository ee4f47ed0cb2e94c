import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { isLoopback } from '../../support/addresses.ts';

const REFUSAL =
  'Without a login, Edgetide answers only its own pages at a loopback address. Set one: see docs/running.md.\n';

/** A page from elsewhere shows in Origin or, if its own name has been pointed at loopback, in Host. */
function isForeign({ headers: { host = '', origin } }: IncomingMessage): boolean {
  const named = URL.parse(`http://${host}`);
  return !named || !isLoopback(named.hostname) || (origin !== undefined && URL.parse(origin)?.host !== named.host);
}

/** With no login, any page that the owner visits could otherwise deploy a flow, and so run any program. */
export function refuseForeignPages(server: Server): void {
  // Not middleware: the editor's and the dashboard's sockets take their requests straight from the server.
  const emit = server.emit.bind(server) as (event: string, ...args: unknown[]) => boolean;
  server.emit = (event: string, ...args: unknown[]): boolean => {
    if ((event !== 'request' && event !== 'upgrade') || !isForeign(args[0] as IncomingMessage))
      return emit(event, ...args);
    if (event === 'request') (args[1] as ServerResponse).writeHead(403, { 'content-type': 'text/plain' }).end(REFUSAL);
    else (args[1] as Duplex).destroy();
    return true;
  };
}

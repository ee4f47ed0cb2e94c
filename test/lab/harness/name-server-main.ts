/** The process behind `startNameServer`. */
import { NameServer } from '../../../dns-lb/name-server.ts';
import type { Request } from './remote-name-server.ts';

let server: NameServer | undefined;

process.on('message', async (request: Request) => {
  if (request === 'takeCounts') {
    process.send?.(server?.takeCounts() ?? {});
    return;
  }
  if (request === 'limited') {
    process.send?.(server?.limited ?? {});
    return;
  }
  if ('whenHeld' in request) {
    server.onHeld = () => {
      server.onHeld = undefined;
      setTimeout(() => server.setTable(request.whenHeld), request.afterMs);
    };
    process.send?.(server.port);
    return;
  }
  server ??= await NameServer.listen(request.settings, request.table);
  server.setTable(request.table);
  process.send?.(server.port);
});

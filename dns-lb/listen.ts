import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers/promises';
import { codeOf } from '../lib/model/errors.ts';
import type { Authority } from './authority.ts';
import type { Listener, Responder } from './listener.ts';
import type { DnsSettings } from './settings.ts';
import { listenTcp } from './tcp-listener.ts';
import { listenUdp } from './udp-listener.ts';
import type { Transport } from './write-reply.ts';

/** A port that the system picks as free for TCP may be taken for UDP. */
const ANY_PORT_ATTEMPTS = 20;

/** Gives an authority its sockets and its clock. Binds both protocols or neither. `catchUp` runs before each answer. */
export async function listen(
  authority: Authority,
  { address, port }: DnsSettings,
  catchUp: () => void,
): Promise<Listener> {
  let timer: NodeJS.Timeout | undefined;

  function watchDeadline(): void {
    const deadline = authority.nextDeadline;
    if (timer || deadline === undefined) return;
    timer = setTimeout(
      () => {
        timer = undefined;
        catchUp();
        authority.expire(performance.now());
        watchDeadline();
      },
      Math.max(0, deadline - performance.now()),
    );
  }

  function responder(transport: Transport): Responder {
    return (message, client) => {
      catchUp();
      const reply = authority.respond(message, transport, client, performance.now());
      if (reply instanceof Promise) watchDeadline();
      return reply;
    };
  }

  const both = await listenOnBoth(address, port, responder);
  return {
    port: both.port,
    async close(): Promise<void> {
      authority.expire(Number.POSITIVE_INFINITY);
      // Lets those replies leave.
      await setImmediate();
      await both.close();
      clearTimeout(timer);
    },
  };
}

async function listenOnBoth(
  address: string,
  port: number,
  responder: (transport: Transport) => Responder,
): Promise<Listener> {
  for (let attempt = 1; ; attempt++) {
    const tcp = await listenTcp(address, port, responder('tcp'));
    try {
      const udp = await listenUdp(address, tcp.port, responder('udp'));
      return {
        port: tcp.port,
        close: async () => {
          await Promise.all([tcp.close(), udp.close()]);
        },
      };
    } catch (error) {
      await tcp.close();
      if (port !== 0 || codeOf(error) !== 'EADDRINUSE' || attempt === ANY_PORT_ATTEMPTS) throw error;
    }
  }
}

import type { Listener, Responder } from '../../dns-lb/listener.ts';
import { listenTcp } from '../../dns-lb/tcp-listener.ts';
import { listenUdp } from '../../dns-lb/udp-listener.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';

/** Binds both protocols or neither. */
export async function openDoor(
  address: string,
  port: number,
  responder: (transport: Transport) => Responder,
): Promise<Listener> {
  const tcp = await listenTcp(address, port, responder('tcp'));
  try {
    const udp = await listenUdp(address, port, responder('udp'));
    return { port, close: async () => void (await Promise.all([tcp.close(), udp.close()])) };
  } catch (error) {
    await tcp.close();
    throw error;
  }
}

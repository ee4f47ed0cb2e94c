import type { HaproxySocket } from './haproxy-socket.ts';

/**
 * HAProxy says GOAWAY to an HTTP/2 client only once its frontend has been shut, which is for good. So there are many
 * alike, the doors, and new clients come in by the first that is open.
 */
export const HTTP2_DOORS = 32;
export const TO_DOORS = 'to-h2';

export type Door = `h2-${number}`;
export const DOORS: readonly Door[] = Array.from({ length: HTTP2_DOORS }, (_, at): Door => `h2-${at}`);

/** Sends one process's HTTP/2 clients to look their names up again. Their requests in flight finish. */
export class HaproxyDoors {
  readonly #socket: HaproxySocket;

  constructor(socket: HaproxySocket) {
    this.#socket = socket;
  }

  /** Shuts the door in use if a client there asked for a name that `mustGo`. False if that takes a new process. */
  async sendAway(mustGo: (name: string) => boolean): Promise<boolean> {
    const servers = (await this.#socket.ask(`show stat ${TO_DOORS} 4 -1`)) ?? '';
    const [door, next] = DOORS.filter((each) => !new RegExp(`,_${each},.*,MAINT,`).test(servers));
    const table = (await this.#socket.ask(`show table ${door} data.conn_cur gt 0`)) ?? '';
    if (![...table.matchAll(/ key=(\S+)/g)].some(([, name = '']) => mustGo(name))) return true;
    if (!next) return false;
    await this.#socket.run([`set server ${TO_DOORS}/_${door} state maint`]);
    // Asked apart, so that a client who was on the way in has been accepted.
    await this.#socket.run([`shutdown frontend ${door}`]);
    return true;
  }
}

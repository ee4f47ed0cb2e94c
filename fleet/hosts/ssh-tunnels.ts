import type { Duplex } from 'node:stream';
import { EdgetideError } from '../../lib/model/errors.ts';
import { type SshHop, sshAddressText } from '../../lib/model/ssh.ts';
import { type Dial, SharedLogin, untilAborted } from './ssh-login.ts';

/** Reaches one host's loopback over SSH. */
export interface SshTunnel {
  readonly destination: string;
  /** A connection to `host` and `port`, made from the far end. */
  open(host: string, port: number, signal?: AbortSignal): Promise<Duplex>;
  close(): void;
}

/** All of an orchestrator's tunnels. Those that pass the same server share one login there, and one limit on dials. */
export class SshTunnels {
  /** By the route up to the server. */
  readonly #logins = new Map<string, { login: SharedLogin; users: number }>();
  /** By the addresses up to the server. They outlast its logins, as the server's firewall remembers them too. */
  readonly #dials = new Map<string, Dial[]>();

  /** `isByOwner` is for the tunnel with which `host add` first reaches an agent. */
  to(route: readonly SshHop[], privateKey: string, isByOwner = false): SshTunnel {
    const stages = route.map((_, index) => route.slice(0, index + 1));
    let last: SharedLogin | undefined;
    for (const stage of stages) last = this.#acquire(stage, privateKey, last);
    const login = last as SharedLogin;
    let isClosed = false;
    return {
      destination: route.map(sshAddressText).at(-1) ?? '',
      open: (host, port, signal) =>
        isClosed
          ? Promise.reject(new Error('the tunnel is closed'))
          : untilAborted(login.forward(host, port, isByOwner), signal).catch((error: unknown) => {
              throw withRemedy(error, route);
            }),
      close: () => {
        if (!isClosed) for (const stage of stages) this.#release(stage);
        isClosed = true;
      },
    };
  }

  #acquire(route: readonly SshHop[], privateKey: string, jump: SharedLogin | undefined): SharedLogin {
    const server = route.map(({ host, port }) => `${host} ${port}`).join();
    const dials = this.#dials.get(server) ?? [];
    this.#dials.set(server, dials);
    const hop = route.at(-1) as SshHop;
    const entry = this.#logins.get(keyOf(route)) ?? { login: new SharedLogin(hop, privateKey, jump, dials), users: 0 };
    entry.users += 1;
    this.#logins.set(keyOf(route), entry);
    return entry.login;
  }

  #release(route: readonly SshHop[]): void {
    const entry = this.#logins.get(keyOf(route));
    if (!entry || --entry.users > 0) return;
    entry.login.close();
    this.#logins.delete(keyOf(route));
  }
}

function keyOf(route: readonly SshHop[]): string {
  return route.map((hop) => `${sshAddressText(hop)} ${hop.hostKey}`).join();
}

/** A jump host's refusal is shared by the hosts behind it, and each is mended by a command of its own. */
function withRemedy(error: unknown, route: readonly SshHop[]): unknown {
  if (!(error instanceof EdgetideError) || error.kind !== 'unauthorized') return error;
  const stops = route.map(sshAddressText);
  const jumps = stops.slice(0, -1).join(',');
  const again = `Run \`edgetide host add ${stops.at(-1)}${jumps && ` --jump ${jumps}`}\` again.`;
  return new EdgetideError(error.kind, error.problem, `${error.remedy} ${again}`);
}

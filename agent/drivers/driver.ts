import type { Runtime } from '../../model/build.ts';
import type { InstanceSpec } from '../../model/instance.ts';
import type { Subnet } from '../../support/addresses.ts';

export interface Launch {
  id: string;
  address: string;
  spec: InstanceSpec;
}

export interface Consumption {
  /** Since the instance started. */
  cpuSeconds: number;
  memory: number;
}

/** Open connections where the host can see them; otherwise a counter of bytes moved, which stops when idle. */
export type Traffic = { connections: number } | { bytes: number };

/**
 * One runtime, as the agent uses it. A driver sees only instances that its own agent started, including those from
 * before a restart. test/agent/driver-contract.ts holds every driver to this.
 */
export interface Driver {
  readonly runtime: Runtime;
  readonly subnet: Subnet;
  /** Makes sure that the image is on this host. */
  pull(spec: InstanceSpec, signal: AbortSignal): Promise<void>;
  /** After a failure, `remove` clears whatever was made. */
  start(launch: Launch): Promise<void>;
  /** Resolves when the instance no longer runs, with words such as "exited with code 1". */
  exited(id: string, signal: AbortSignal): Promise<string>;
  /** Stops the instance and clears all traces of it. Succeeds if there is none. */
  remove(id: string): Promise<void>;
  list(): Promise<{ id: string; running: boolean }[]>;
  /** The last lines of its output; empty if there is no such instance. */
  logs(id: string, lines: number): Promise<string>;
  consumption(id: string): Promise<Consumption | undefined>;
  traffic(launch: Launch): Promise<Traffic>;
}

export interface DriverContext {
  agentId: string;
  dataDir: string;
}

/** Made by a check that changes nothing, so that a missing runtime is reported before any state is written. */
export type OpenDriver = (context: DriverContext) => Promise<Driver>;

/** Seconds between asking an instance to stop and killing it. It has drained by then. */
export const STOP_GRACE_SECONDS = 3;

/** The environment of an instance: the service's own, and where to listen. */
export function environmentOf({ id, address, spec }: Launch): Record<string, string> {
  return {
    ...spec.env,
    EDGETIDE_INSTANCE: id,
    EDGETIDE_SERVICE: spec.service,
    EDGETIDE_BUILD: spec.build,
    EDGETIDE_ADDRESS: address,
    EDGETIDE_PORT: String(spec.port),
  };
}

/** Fills in `$(NAME)` in a command's words. No shell is involved, and an unknown name stays as it is. */
export function expandCommand(command: readonly string[], env: Record<string, string>): string[] {
  return command.map((word) =>
    word.replace(/\$\((\w+)\)/g, (whole, name: string) => (Object.hasOwn(env, name) ? String(env[name]) : whole)),
  );
}

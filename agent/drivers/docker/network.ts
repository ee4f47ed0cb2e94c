import type { IncomingMessage } from 'node:http';
import type Docker from 'dockerode';
import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import { parseSubnet, type Subnet } from '../../../lib/support/addresses.ts';
import { Repeater } from '../../../lib/support/repeater.ts';
import type { DriverContext } from '../driver.ts';
import { AGENT_LABEL, unless } from '../shared.ts';
import { networkName } from './container.ts';
import { type Engine, engineMessage } from './engine.ts';
import { idleHolders, removeIdleHolders } from './holders.ts';

// From this version Docker drops packets from other machines to a container, unless its network is unprotected.
// A routed host's clients need that mode. On a forwarded host it would let the neighbours go around HAProxy.
const FIRST_TO_FILTER_ROUTED = 28;
const UNPROTECTED = 'nat-unprotected';
const RETRY_MS = 1000;
const CHECK_EVERY_MS = 60_000;

function filtersRouted(dockerVersion: string): boolean {
  return parseInt(dockerVersion, 10) >= FIRST_TO_FILTER_ROUTED;
}

function gatewayModeOption({ cidr }: Subnet): string {
  return `com.docker.network.bridge.gateway_mode_${cidr.includes(':') ? 'ipv6' : 'ipv4'}`;
}

function subnetOf(network: Docker.NetworkInspectInfo | undefined): Subnet | undefined {
  const subnets = (network?.IPAM?.Config ?? []).flatMap(({ Subnet }) => (Subnet ? [parseSubnet(Subnet)] : []));
  // An IPv6 network also has an IPv4 subnet of Docker's choosing.
  return subnets.find(({ cidr }) => cidr.includes(':')) ?? subnets[0];
}

/** Holders that no instance needs do not count, since the agent removes them with the network. */
async function isEmpty(docker: Docker, { Containers, Labels }: Docker.NetworkInspectInfo): Promise<boolean> {
  const idle = await idleHolders(docker, String(Labels?.[AGENT_LABEL]));
  return Object.keys(Containers ?? {}).every((id) => idle.includes(id));
}

async function removeNetwork(docker: Docker, agentId: string): Promise<void> {
  await removeIdleHolders(docker, agentId);
  await docker.getNetwork(networkName(agentId)).remove();
}

/** Returns what is wrong with the network's options on this host, with the remedy, or undefined if they fit. */
function mismatchOf(
  network: Docker.NetworkInspectInfo,
  version: string,
  isForwarded = false,
): EdgetideError | undefined {
  const subnet = subnetOf(network);
  if (!subnet || !filtersRouted(version)) return undefined;
  const isUnprotected = network.Options?.[gatewayModeOption(subnet)] === UNPROTECTED;
  if (isUnprotected !== isForwarded) return undefined;
  const problem = isUnprotected
    ? `This host is forwarded, but Docker’s network ${network.Name} lets its neighbours reach containers directly.`
    : `This host is routed, but Docker ${version} keeps clients out of its network ${network.Name}.`;
  const remedy =
    'The agent makes the network again once it is empty: run `edgetide host drain` for this host, and then again ' +
    'with --undo. If its instances cannot move, stop the agent, run ' +
    `\`docker stop $(docker ps -qf network=${network.Name})\` on the host, and start the agent.`;
  return new EdgetideError('conflict', problem, remedy);
}

/** For `doctor`: throws if an agent's network has the wrong options, and containers keep it from being made again. */
export async function checkNetworks({ docker, version }: Engine, isForwarded: boolean): Promise<string> {
  for (const { Id } of await docker.listNetworks({ filters: { label: [AGENT_LABEL] } })) {
    // Only an inspection lists the containers.
    const network = await unless([404], docker.getNetwork(Id).inspect());
    const mismatch = network && !(await isEmpty(docker, network)) && mismatchOf(network, version, isForwarded);
    if (!mismatch) continue;
    const otherMode = `If the agent runs with --network ${isForwarded ? 'routed' : 'forwarded'}, give doctor that too.`;
    refuseConflict(mismatch.problem, `${mismatch.remedy} ${otherMode}`);
  }
  return `suits a ${isForwarded ? 'forwarded' : 'routed'} host`;
}

/**
 * The agent's bridge network. Docker cannot change a network's options, so one that no longer suits the host's mode or
 * Docker's version is made again on the same subnet, as soon as no container is on it.
 */
export class AgentNetwork {
  readonly subnet: Subnet;
  /** This is read again whenever Docker has restarted. */
  dockerVersion: string;
  /** Why an instance that started now would be of no use. */
  problem: string | undefined;
  /** A fault that keeps no instance from serving. */
  warning: string | undefined;
  readonly #docker: Docker;
  readonly #context: DriverContext;
  readonly #repeater = new Repeater(
    () => this.#check(),
    () => (this.#isSettled ? CHECK_EVERY_MS : RETRY_MS),
  );
  /** Docker's stream of removed networks. It ends when Docker stops, which is how an upgrade is noticed. */
  #events: IncomingMessage | undefined;
  /** Whether the network was right at the last check, and Docker has reported nothing since. */
  #isSettled = false;
  #startsInFlight = 0;
  #isClosed = false;

  /** Finds or makes the network, on `wanted` or on a subnet that Docker finds free. */
  static async open(engine: Engine, context: DriverContext, wanted?: Subnet): Promise<AgentNetwork> {
    const handle = engine.docker.getNetwork(networkName(context.agentId));
    const existing = await unless([404], handle.inspect());
    let subnet = subnetOf(existing);
    if (!subnet || (wanted && wanted.cidr !== subnet.cidr)) {
      if (existing) await removeNetwork(engine.docker, context.agentId).catch(refuseNetwork);
      subnet = wanted ?? (await freeSubnet(engine.docker, context.agentId).catch(refuseNetwork));
      await createNetwork(engine.docker, engine.version, context, subnet);
    }
    const network = new AgentNetwork(engine, context, subnet);
    await network.#repeater.runSoon();
    return network;
  }

  private constructor({ docker, version }: Engine, context: DriverContext, subnet: Subnet) {
    this.subnet = subnet;
    this.dockerVersion = version;
    this.#docker = docker;
    this.#context = context;
  }

  /** Runs a container's start. The network is repaired first if it can be, and is not removed meanwhile. */
  async join(start: () => Promise<void>): Promise<void> {
    if (!this.#isSettled) await this.#repeater.runSoon();
    this.#startsInFlight++;
    try {
      await start();
    } finally {
      this.#startsInFlight--;
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#events?.destroy();
    void this.#repeater.stop();
  }

  async #check(): Promise<void> {
    if (this.#isClosed) return;
    this.#isSettled = false;
    try {
      if (!this.#events) await this.#followDocker();
      this.dockerVersion = (await this.#docker.version()).Version;
      const mismatch = (await this.#repair())?.message;
      this.#isSettled = !mismatch && this.#events !== undefined;
      // An open network still serves its clients, so the host goes on taking instances.
      this.#report(this.#context.isForwarded ? { warning: mismatch } : { problem: mismatch });
    } catch (error) {
      // Any other error means that Docker is away. The next check follows in a second.
      if (error instanceof EdgetideError) this.#report({ problem: error.message });
    }
  }

  async #followDocker(): Promise<void> {
    const filters = { type: ['network' as const], event: ['destroy'] };
    const events = (await this.#docker.getEvents({ filters })) as IncomingMessage;
    const unsettle = (): void => {
      this.#isSettled = false;
      void this.#repeater.runSoon();
    };
    this.#events = events;
    events.socket.unref();
    // `docker system prune` removes the network of a host that has no instance just then.
    events.on('data', unsettle);
    events.on('close', () => {
      this.#events = undefined;
      unsettle();
    });
    if (this.#isClosed) events.destroy();
  }

  /** Makes the network again if it is missing, or wrong and empty. Returns the mismatch that remains. */
  async #repair(): Promise<EdgetideError | undefined> {
    const network = this.#docker.getNetwork(networkName(this.#context.agentId));
    const existing = await unless([404], network.inspect());
    const mismatch = existing && mismatchOf(existing, this.dockerVersion, this.#context.isForwarded);
    if (existing && (!mismatch || this.#startsInFlight > 0 || !(await isEmpty(this.#docker, existing))))
      return mismatch;
    if (existing) await removeNetwork(this.#docker, this.#context.agentId);
    await createNetwork(this.#docker, this.dockerVersion, this.#context, this.subnet);
    return undefined;
  }

  #report({ problem, warning }: { problem?: string; warning?: string }): void {
    const fault = problem ?? warning;
    if (fault && fault !== (this.problem ?? this.warning)) this.#context.warn(fault);
    this.problem = problem;
    this.warning = warning;
    this.#context.onChanged?.();
  }
}

async function createNetwork(docker: Docker, version: string, context: DriverContext, subnet: Subnet): Promise<void> {
  const options = {
    Name: networkName(context.agentId),
    Driver: 'bridge',
    EnableIPv6: subnet.cidr.includes(':'),
    IPAM: { Driver: 'default', Config: [{ Subnet: subnet.cidr, Gateway: subnet.gateway }] },
    Options: filtersRouted(version) && !context.isForwarded ? { [gatewayModeOption(subnet)]: UNPROTECTED } : {},
    Labels: { [AGENT_LABEL]: context.agentId },
  };
  await docker.createNetwork(options).catch(refuseNetwork);
}

function refuseNetwork(error: unknown): never {
  const remedy = 'Give --subnet one that nothing else on this host uses. To change it, remove the instances first.';
  refuseConflict(`Docker cannot make the agent’s network: ${engineMessage(error)}.`, remedy);
}

/** Docker gives fixed addresses only on a subnet that was named to it, so a throwaway network shows a free one. */
async function freeSubnet(docker: Docker, agentId: string): Promise<Subnet> {
  const trial = await docker.createNetwork({ Name: `${networkName(agentId)}-trial`, Driver: 'bridge' });
  const { IPAM } = await trial.inspect().finally(() => trial.remove());
  return parseSubnet(String(IPAM?.Config?.[0]?.Subnet));
}

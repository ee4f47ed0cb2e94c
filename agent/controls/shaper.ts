import pLimit from 'p-limit';
import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { HostInfo } from '../../lib/model/host.ts';
import type { Shaped, ShapingRequest } from '../../lib/model/host-controls.ts';
import type { Instances } from '../instances.ts';
import type { AgentStore } from '../state.ts';
import { listInterfaces } from '../system/program.ts';
import { clientRules, type Rule, repositoryRules } from './shaping-rules.ts';
import { TrafficControl } from './traffic-control.ts';

const RETRY_UNDO_MS = 5000;

/** Two requests with the same result here differ only in their rates, so one can replace the other in place. */
function linksOf({ repository, clients }: ShapingRequest): string {
  return JSON.stringify([repository?.registries.toSorted(), clients !== undefined]);
}

/** Keeps the host's links limited for as long as was asked, and no longer. One change is made at a time. */
export class Shaper {
  readonly #info: HostInfo;
  readonly #instances: Instances;
  readonly #control: TrafficControl;
  #current: ShapingRequest | undefined;
  /** The ports of the services whose traffic is limited. */
  #ports: number[] = [];
  #timer: NodeJS.Timeout | undefined;
  readonly #inTurn = pLimit(1);
  #closed = false;

  constructor(info: HostInfo, store: AgentStore, instances: Instances) {
    this.#info = info;
    this.#instances = instances;
    this.#control = new TrafficControl(store);
    if (info.advertise) instances.on('event', (event) => this.#followPorts(event));
  }

  /** Replaces the request before it. After a failure nothing is shaped. */
  shape(request: ShapingRequest): Promise<Shaped> {
    return this.#inTurn(async () => {
      if (this.#closed) throw new EdgetideError('unavailable', 'The agent is stopping.', 'Start it again.');
      try {
        if (!this.#current || linksOf(this.#current) !== linksOf(request)) await this.#undo();
        this.#current = request;
        await this.#apply(request);
      } catch (error) {
        await this.#undo().catch(() => undefined);
        throw withRemedy(error);
      }
      this.#undoAfter(request.seconds * 1000);
      return { until: Date.now() + Math.round(request.seconds * 1000) };
    });
  }

  async unshape(): Promise<Shaped> {
    await this.#inTurn(() => this.#undo()).catch((error: unknown) => Promise.reject(withRemedy(error)));
    return { until: null };
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.unshape().catch(() => undefined);
  }

  async #apply({ repository, clients }: ShapingRequest): Promise<void> {
    const interfaces = await listInterfaces();
    const mtuOf = (rules: Rule[]): number =>
      Math.max(1500, ...rules.map(({ device }) => interfaces.find(({ ifname }) => ifname === device)?.mtu ?? 0));
    if (repository) {
      const rules = await repositoryRules(repository.registries);
      await this.#control.limit('repository', repository.mbits, rules, mtuOf(rules));
    }
    if (clients) {
      this.#ports = [...new Set([...this.#ports, ...this.#instances.reports().flatMap(({ port }) => port ?? [])])];
      const rules = clientRules(this.#info, this.#ports, interfaces);
      await this.#control.limit('clients', clients.mbits, rules, mtuOf(rules));
    }
  }

  /** A service may come to a forwarded host while it is shaped. */
  #followPorts(event: AgentEvent): void {
    const port = event.type === 'instance' ? event.instance.port : undefined;
    if (port === undefined || !this.#current?.clients || this.#ports.includes(port)) return;
    this.#ports.push(port);
    this.#inTurn(async () => this.#current && this.#apply({ ...this.#current, repository: undefined })).catch((error) =>
      this.#instances.emit('warning', `Port ${port} is not shaped: ${messageOf(error)}`),
    );
  }

  async #undo(): Promise<void> {
    clearTimeout(this.#timer);
    this.#current = undefined;
    this.#ports = [];
    try {
      await this.#control.undo();
    } catch (error) {
      this.#instances.emit('warning', `The limits on the links could not be lifted yet: ${messageOf(error)}`);
      if (!this.#closed) this.#undoAfter(RETRY_UNDO_MS);
      throw error;
    }
  }

  #undoAfter(milliseconds: number): void {
    clearTimeout(this.#timer);
    // A renewal that is ahead in the queue cancels the undo.
    const undo = async (): Promise<void> => (this.#timer === timer ? this.#undo() : undefined);
    const timer = setTimeout(() => this.#inTurn(undo).catch(() => undefined), milliseconds);
    this.#timer = timer;
  }
}

function withRemedy(error: unknown): EdgetideError {
  if (error instanceof EdgetideError) return error;
  const remedy = 'Run the agent as root, on a kernel with ifb, sch_ingress, sch_tbf, cls_u32 and act_mirred.';
  return new EdgetideError('unavailable', `The kernel refused a change to the links: ${messageOf(error)}.`, remedy);
}

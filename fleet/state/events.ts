import { EventEmitter } from 'node:events';
import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import { scalesOnCpu } from '../../lib/model/capacity.ts';
import { messageOf } from '../../lib/model/errors.ts';
import type { FleetEvent } from '../../lib/model/events.ts';
import type { Host } from '../../lib/model/host.ts';
import type { Deploy, Instance } from '../../lib/model/instance.ts';
import type { HostEntry, ServiceEntry, StoredRollout } from './entries.ts';
import type { SiteMap } from './site-map.ts';

/** A service that is new, gone, or at a new revision. */
export interface ServiceChange {
  name: string;
  entry: ServiceEntry | undefined;
  previous: ServiceEntry | undefined;
}

/** Whether the service's demand is now CPU where it was a count, or the reverse. */
export function hasNewUnit({ entry, previous }: ServiceChange): boolean {
  return !!entry && !!previous && scalesOnCpu(entry.service) !== scalesOnCpu(previous.service);
}

/** Each is emitted once the state has changed, whether a command changed it here or it came from etcd. */
interface StateEvents {
  service: [change: ServiceChange];
  /** The service's rollout has changed, within one revision. */
  rollout: [service: string, previous: StoredRollout | undefined];
  /** A host's entry in the catalogue is new, changed or gone. */
  hostEntry: [host: string, previous: HostEntry | undefined];
  /** The host's link has settled or changed its state, or its entry has changed. `host` is undefined once it is gone. */
  host: [name: string, host: Host | undefined];
  sites: [previous: SiteMap];
  records: [names: string[]];
  registries: [];
  /** A secret or a stored certificate has changed. */
  secrets: [];
  /** The record of the service's data has changed, or a move of that data has begun or ended. */
  volumes: [service: string];
  target: [service: string];
  /** Unlike the others, this is emitted before the state has taken in what the agent says. */
  agent: [host: string, event: AgentEvent];
  /** `before` is undefined for a new instance, and `after` for one that is gone. */
  instance: [instance: Instance, before: Instance | undefined, after: Instance | undefined];
  /** An instance has passed its first probe. */
  deploy: [deploy: Deploy, instance: Instance];
  /** A client or the owner has shown that the service is wanted. */
  used: [service: string];
  /** These hosts have begun, kept on or ceased to queue the service's clients. */
  queueHosts: [service: string, hosts: string[]];
  /** Clients wait at a host that has no instance for them. It comes again each second. */
  waiting: [service: string, host: string];
  /** A term as leader has begun or ended. */
  term: [];
  interval: [];
  /** What nodes and logs are told. */
  announced: [event: FleetEvent];
}

export class Events extends EventEmitter<StateEvents> {
  constructor() {
    super();
    this.setMaxListeners(0);
  }

  announce(event: FleetEvent): void {
    this.emit('announced', event);
  }

  /** Announces a fault that no caller is waiting for. An arrow function, so that it can be given to `catch`. */
  readonly fault = (error: unknown): void => this.announce({ type: 'fault', message: messageOf(error) });
}

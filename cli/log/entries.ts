import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import { certificateText, certificateTrouble } from '../../lib/model/certificate.ts';
import { type FleetEvent, topicOf } from '../../lib/model/events.ts';
import type { Host } from '../../lib/model/host.ts';
import type { Instance } from '../../lib/model/instance.ts';
import type { Entry, EntryOf } from './log.ts';

/** The orchestrator and the agent log the same entry, so that one query follows an instance through both logs. */
function instanceEntry(instance: Omit<Instance, 'host'> & { host?: string }): EntryOf<'instance'> {
  const { id, service, build, revision, host, state, phase, address, reason } = instance;
  const where = [host && ` on ${host}`, state === 'ready' && address && ` at ${address}`].filter(Boolean).join('');
  return {
    level: state === 'failed' || state === 'unready' ? 'warn' : 'info',
    event: 'instance',
    ...{ instance: id, service, build, revision, host, state, phase, address, reason },
    msg: `${id} ${state === 'failed' ? 'has failed' : `is ${phase ?? state}`}${where}${reason ? `: ${reason}` : '.'}`,
  };
}

function goneEntry({ id, service, host }: { id: string; service?: string; host?: string }): EntryOf<'instance'> {
  return { level: 'info', event: 'instance', instance: id, service, host, state: 'gone', msg: `${id} is gone.` };
}

/** Maps an agent's events to entries. A repeated one, as for each step of a download, is logged at `debug`. */
export function agentEntries(): (event: AgentEvent) => EntryOf<'instance'> | undefined {
  const lastMessage = new Map<string, string>();
  return (event) => {
    if (event.type === 'gone') {
      lastMessage.delete(event.id);
      return goneEntry({ id: event.id });
    }
    if (event.type !== 'instance') return undefined;
    const entry = instanceEntry(event.instance);
    const isRepeat = lastMessage.get(event.instance.id) === entry.msg;
    lastMessage.set(event.instance.id, entry.msg);
    return isRepeat ? { ...entry, level: 'debug' } : entry;
  };
}

type HostLookup = (name: string) => Host | undefined;

/** Maps the fleet's events to entries. What comes every interval is `debug`, or a quiet fleet would fill the disk. */
export function fleetEntries(hostNamed: HostLookup): (event: FleetEvent) => Entry | undefined {
  const lastMessage = new Map<string, string>();
  return (event) => {
    if (event.type !== 'host') return entryOf(event);
    const entry = hostEntry(event, hostNamed(event.host));
    const isRepeat = lastMessage.get(event.host) === entry.msg;
    if (event.state === 'removed') lastMessage.delete(event.host);
    else lastMessage.set(event.host, entry.msg);
    return isRepeat ? undefined : entry;
  };
}

function hostEntry({ host, state }: FleetEvent & { type: 'host' }, details: Host | undefined): Entry {
  const { problem, leaving, draining } = details ?? {};
  const plan = leaving ? ' and leaving' : draining ? ' and draining' : '';
  const msg = `Host ${host} is ${state}${plan}${problem ? `: ${problem}` : '.'}`;
  const level = state === 'unreachable' ? 'warn' : 'info';
  return { level, event: 'host', host, state, leaving, draining, reason: problem, msg };
}

function roleEntry({ role, epoch, leader, problem }: FleetEvent & { type: 'leadership' }): Entry {
  const msg = {
    leader: `This orchestrator leads, in epoch ${epoch}.`,
    standby: `This orchestrator stands by, and ${leader} leads.`,
    stalled: String(problem),
  }[role];
  const level = role === 'stalled' ? 'warn' : 'info';
  return { level, event: 'leadership', role, epoch, leader, reason: problem, msg };
}

function entryOf(event: FleetEvent): Entry | undefined {
  switch (event.type) {
    case 'decision': {
      const { service, site, demand, forecast, before, after, reason } = event;
      const level = before === after ? 'debug' : 'info';
      const msg = `${topicOf(event)} ${before === after ? 'stays at' : `goes from ${before} to`} ${after}: ${reason}`;
      return { level, event: 'decision', service, site, demand, forecast, before, after, reason, msg };
    }
    case 'sample': {
      const { service, site, demand } = event;
      const msg = `${topicOf(event)} had a demand of ${demand}.`;
      return { level: 'debug', event: 'sample', service, site, demand, msg };
    }
    case 'gap': {
      const { service, site, reason, stale } = event;
      const msg = `${topicOf(event)} has no count for this interval: ${reason}`;
      return { level: stale ? 'warn' : 'info', event: 'gap', service, site, reason, stale, msg };
    }
    case 'overdue': {
      const { service, site } = event;
      return { level: 'warn', event: 'overdue', service, site, msg: `No forecast for ${topicOf(event)} came in time.` };
    }
    case 'burst': {
      const { service, site, demand } = event;
      const msg = `${topicOf(event)} has a burst, at ${demand} an interval.`;
      return { level: 'info', event: 'burst', service, site, demand, msg };
    }
    case 'service': {
      const { service, change } = event;
      return { level: 'info', event: 'service', service, change, msg: `Service ${service} is ${change}.` };
    }
    case 'certificate': {
      const { service, change, serving, problem: reason } = event;
      const trouble = certificateTrouble(event);
      const level = trouble ? (trouble.tone === 'danger' ? 'error' : 'warn') : 'info';
      const msg = `${service}${change === 'new' ? ' has a new certificate.' : ':'} ${trouble?.text ?? certificateText(event)}`;
      return { level, event: 'certificate', service, change, serial: serving?.serial, reason, msg };
    }
    case 'instance':
      return instanceEntry(event.instance);
    case 'gone':
      return goneEntry(event.instance);
    case 'leadership':
      return roleEntry(event);
    case 'name-server': {
      const { name, state } = event;
      const level = state === 'silent' ? 'warn' : 'info';
      return { level, event: 'name-server', nameServer: name, state, msg: `Name server ${name} is ${state}.` };
    }
    case 'fault':
      return { level: 'error', event: 'fault', msg: event.message };
    default:
      return undefined;
  }
}

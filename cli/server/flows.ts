import type { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { NameServer } from '../../dns-lb/name-server.ts';
import type { DnsSettings } from '../../dns-lb/settings.ts';
import type { Fleet } from '../../fleet/index.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { type Defaults, dnsSettingsOf, type Form } from '../../nodes/common/settings.ts';
import { backupOf, isFlows, textOf } from './node-red-files.ts';

const BALANCER = 'edgetide-balancer';

export function readFlow(path: string): Form[] {
  return JSON.parse(readFileSync(path, 'utf8'));
}

export function example(name: string): Form[] {
  return readFlow(packagePath('examples', `${name}.json`));
}

/** Returns one of the shipped loops, with alerts, the dashboard and the examples named in `beside`. */
export function shippedFlows(loop: string, beside: string[] = []): Form[] {
  return [loop, ...beside, 'alerts', 'dashboard'].flatMap(example);
}

/**
 * Returns the flow's nodes. Of a damaged file, it takes the intact nodes if they have a balancer, or else its backup.
 */
function nodesOf(flowFile: string, loop: string): Form[] {
  const text = textOf(flowFile);
  if (text === undefined) return shippedFlows(loop);
  const [whole, backup] = [text, textOf(backupOf(flowFile)) ?? ''].map(parseOrNothing);
  if (isFlows(whole)) return whole;
  // A balancer's JSON has no nested object, so this finds it.
  const remains = (text.match(/\{[^{}]*\}/g) ?? []).flatMap((node) => parseOrNothing(node) ?? []) as Form[];
  if (remains.some(({ type }) => type === BALANCER)) return remains;
  return isFlows(backup) ? backup : shippedFlows(loop);
}

/** Returns the DNS settings of the flow's balancers. Errors are left for Node-RED to show in the editor. */
export function listenersIn(flowFile: string, loop: string, defaults: Defaults): DnsSettings[] {
  try {
    const nodes = nodesOf(flowFile, loop);
    const disabledTabs = new Set(nodes.filter(({ disabled }) => disabled).map(({ id }) => id));
    const balancers = nodes.filter(({ type, d, z }) => type === BALANCER && !d && !disabledTabs.has(z));
    return balancers.map((form) => dnsSettingsOf(form, defaults));
  } catch {
    return [];
  }
}

/** Fails, before anything has been written, if a balancer in the flows could not listen. */
export async function checkDnsPorts(listeners: DnsSettings[]): Promise<void> {
  for (const settings of listeners) {
    await (await NameServer.listen(settings, { serial: 0, names: [], records: [] })).close();
  }
}

/** Answers DNS where the balancers would, while the flows cannot run. They take the listeners over as they start. */
export async function serveDnsUntilFlowsStart(
  fleet: Fleet,
  listeners: DnsSettings[],
  events: EventEmitter,
): Promise<void> {
  const holder = 'command';
  events.once('flows:starting', () => fleet.release(holder));
  await Promise.all(listeners.map((settings) => fleet.listen(holder, settings)));
}

import { existsSync, readFileSync } from 'node:fs';
import { NameServer } from '../../dns-lb/name-server.ts';
import type { DnsSettings } from '../../dns-lb/settings.ts';
import { type Defaults, dnsSettingsOf, type Form } from '../../nodes/common/settings.ts';
import { packagePath } from '../../support/paths.ts';

function readFlow(path: string): Form[] {
  return JSON.parse(readFileSync(path, 'utf8'));
}

/** One of the shipped loops, with the dashboard and any other examples beside it. */
export function shippedFlows(loop: string, beside: string[] = []): Form[] {
  return [loop, ...beside, 'dashboard'].flatMap((name) => readFlow(packagePath('examples', `${name}.json`)));
}

/** What is wrong with a flow or a form is left for Node-RED to show in the editor, where it can be mended. */
function listenersIn(flowFile: string, loop: string, defaults: Defaults): DnsSettings[] {
  try {
    const nodes = existsSync(flowFile) ? readFlow(flowFile) : shippedFlows(loop);
    const disabledTabs = new Set(nodes.filter(({ disabled }) => disabled).map(({ id }) => id));
    const balancers = nodes.filter(({ type, d, z }) => type === 'edgetide-balancer' && !d && !disabledTabs.has(z));
    return balancers.map((form) => dnsSettingsOf(form, defaults));
  } catch {
    return [];
  }
}

/** Fails, before anything has been written, if a balancer in the flows could not listen. */
export async function checkDnsPorts(flowFile: string, loop: string, defaults: Defaults): Promise<void> {
  for (const settings of listenersIn(flowFile, loop, defaults)) {
    await (await NameServer.listen(settings, { serial: 0, names: [], records: [] })).close();
  }
}

import type { Instance } from './instance.ts';
import { plural } from './units.ts';

type Shown = Pick<Instance, 'id' | 'host' | 'state' | 'reason' | 'lastResort'>;

function rotationText(some: readonly Shown[]): string {
  const them = some.length === 1 ? 'it' : 'them';
  if (some.some(({ lastResort }) => lastResort)) return `With none ready, clients are still sent to ${them}.`;
  return `No new client is sent to ${them}.`;
}

/** Of one service: a line on its unready instances, and one on those whose state is unknown, if it has any. */
export function healthLines(instances: readonly Shown[]): string[] {
  const unready = instances.filter(({ state }) => state === 'unready');
  const unknown = instances.filter(({ state }) => state === 'unknown');
  const [first] = unready;
  const more = unready.length > 1 ? `, as with ${plural(unready.length - 1, 'other')}` : '';
  const hosts = [...new Set(unknown.map(({ host }) => host))];
  const lost = hosts.length === 1 ? `${hosts[0]} is` : `${hosts.length} hosts are`;
  return [
    ...(first ? [`${first.id} is unready${more}. ${first.reason} ${rotationText(unready)}`] : []),
    ...(unknown.length > 0
      ? [
          `The state of ${plural(unknown.length, 'instance')} is unknown, since ${lost} unreachable. ${rotationText(unknown)}`,
        ]
      : []),
  ];
}

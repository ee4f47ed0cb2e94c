import { publicPortOf } from '../../model/instance.ts';
import { type InstanceRecord, isPaused, mayHaveClients } from '../lifecycle.ts';
import type { Server } from './haproxy-config.ts';

export interface ForwardedPort {
  service: string;
  servers: Server[];
}

/** What each port must forward to. `admitted` have passed a probe, and wait for this to be called ready. */
export function forwardedPorts(
  records: readonly InstanceRecord[],
  admitted: ReadonlySet<string>,
): Map<number, ForwardedPort> {
  const isFit = ({ id, stage }: InstanceRecord): boolean =>
    stage === 'ready' || (stage === 'probing' && admitted.has(id));
  // HAProxy already runs for one that is warm, so that it is only a command away from its clients.
  const isNext = (record: InstanceRecord): boolean =>
    isFit(record) || isPaused(record) || (record.stage === 'probing' && record.startedAt !== undefined);
  // Those with clients come first, so that a port stays with the service that has it.
  const members = [
    ...records.filter(mayHaveClients),
    ...records.filter((record) => isNext(record) && !mayHaveClients(record)),
  ];

  const ports = new Map<number, ForwardedPort>();
  for (const [port, claimants] of Map.groupBy(members, ({ spec }) => publicPortOf(spec))) {
    const service = claimants[0]?.spec.service ?? '';
    const own = claimants.filter(({ spec }) => spec.service === service);
    // Resolvers still name this host for a TTL after its last instance began to drain.
    const lastOnes = !own.some(isFit);
    const servers = own.map((record) => {
      const { id, address = '', spec, weight } = record;
      const takesNew = isFit(record) || (lastOnes && mayHaveClients(record));
      return { id, address, port: spec.port, takesNew, ...(weight && { weight }) };
    });
    ports.set(port, { service, servers });
  }
  return ports;
}

import { FULL_WEIGHT } from '../../model/instance.ts';
import type { ConnectionReading } from '../connections/counter.ts';
import { PROXY, type Server, serverSettings } from './haproxy-config.ts';

export const SHOW_SERVERS = 'show stat -1 4 -1';

export interface ServerStat extends ConnectionReading {
  takesNew: boolean;
  weight: number;
}

/** By instance, from the answer to `SHOW_SERVERS`. No field that is read here can hold a comma. */
export function parseStats(csv: string): Map<string, ServerStat> {
  const [names = [], ...rows] = csv
    .trim()
    .split('\n')
    .map((line) => line.split(','));
  return new Map(
    rows.map((row) => {
      const field = (name: string): string => row[names.indexOf(name)] ?? '';
      const takesNew = !/^(MAINT|DRAIN)/.test(field('status'));
      const weight = Number(field('uweight'));
      const retried = Number(field('wretr')) + Number(field('wredis'));
      return [
        field('svname'),
        { accepted: Number(field('stot')), retried, open: Number(field('scur')), takesNew, weight },
      ];
    }),
  );
}

/** Those that gain clients come first, so that there is no moment with none. Maintenance cuts no connection. */
export function commandsFor(wanted: readonly Server[], present: ReadonlyMap<string, ServerStat>): string[] {
  const setState = (id: string, state: string): string => `set server ${PROXY}/${id} state ${state}`;
  const added = wanted.filter(({ id }) => !present.has(id));
  const opened = wanted.filter(({ id, takesNew }) => takesNew && !present.get(id)?.takesNew);
  const closed = wanted.filter(({ id, takesNew }) => !takesNew && present.get(id)?.takesNew);
  const reweighed = wanted.filter(({ id, weight = FULL_WEIGHT }) => (present.get(id)?.weight ?? weight) !== weight);
  const gone = [...present].filter(([id]) => !wanted.some((server) => server.id === id));
  return [
    ...added.map((server) => `add server ${PROXY}/${server.id} ${serverSettings(server)}`),
    ...reweighed.map(({ id, weight = FULL_WEIGHT }) => `set server ${PROXY}/${id} weight ${weight}`),
    ...opened.map(({ id }) => setState(id, 'ready')),
    ...closed.map(({ id }) => setState(id, 'maint')),
    ...gone.flatMap(([id, { takesNew }]) => (takesNew ? setState(id, 'maint') : [])),
    // HAProxy keeps a server that still has a connection, until a later round.
    ...gone.flatMap(([id, { open }]) => (open === 0 ? `del server ${PROXY}/${id}` : [])),
  ];
}

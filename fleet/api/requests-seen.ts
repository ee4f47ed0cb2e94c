import { speaksHttp } from '../../lib/model/ingress.ts';
import type { Service } from '../../lib/model/service.ts';
import type { State } from '../state/index.ts';

/** At how many of its instances a service's requests are seen, where the others see only connections. */
export function requestsSeen(state: State, service: Service): 'all' | 'some' | 'none' {
  const heard = state.instances.ofService(service.name).flatMap(({ id }) => state.connections.of(id) ?? []);
  // Until an instance is heard from, it is what the hosts would count.
  const byRequest =
    heard.length > 0
      ? heard.map(({ requests }) => requests !== undefined)
      : state.hosts.all().flatMap(({ info }) => (info ? info.advertise !== undefined && speaksHttp(service) : []));
  if (!byRequest.includes(true)) return 'none';
  return byRequest.includes(false) ? 'some' : 'all';
}

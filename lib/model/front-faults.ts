import { type Fronted, HTTP_PORT } from './front.ts';

/** The front fields that make no sense beside the rest of the service, each with the end of a sentence. */
export function frontFaults(service: Fronted & { health?: unknown }): [keyof Fronted, string][] {
  const faults: [keyof Fronted, string][] = [];
  if (service.tls && service.port === HTTP_PORT) {
    faults.push(['port', 'is where clients connect, so with `tls` make it 443; the instance’s own is `targetPort`']);
  }
  for (const field of ['tls', 'protocol', 'proxyProtocol'] as const) {
    if (service[field] && service.health === 'ping') {
      faults.push([field, 'needs a port that takes connections, so give `health` as tcp or a path, not ping']);
    }
  }
  return faults;
}

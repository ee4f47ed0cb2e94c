import type { KeyPair } from '../../model/front.ts';
import type { Fleet } from '../fleet.ts';
import { pairOf, readChain, readKey } from './pem.ts';

/** The certificate that each service with `tls` serves. */
export class Certificates {
  readonly #fleet: Fleet;
  readonly #listeners = new Set<(service: string) => void>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    fleet.subscribe((event) => {
      if (event.type === 'service') for (const listener of this.#listeners) listener(event.service);
    });
  }

  /** Undefined for a service without `tls`, and until its first certificate has been issued. */
  keyPairOf(service: string): KeyPair | undefined {
    const { services, secrets } = this.#fleet.store.catalogue;
    const tls = services.get(service)?.service.tls;
    if (typeof tls !== 'object') return undefined;
    const text = (name: string): string => Buffer.from(secrets.get(name)?.base64 ?? '', 'base64').toString();
    try {
      return pairOf(readChain(text(tls.certificate.secret), 'It'), readKey(text(tls.key.secret), 'It'));
    } catch {
      return undefined;
    }
  }

  /** The listener is called when `keyPairOf` has a new answer. Returns the function that unsubscribes. */
  onChange(listener: (service: string) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

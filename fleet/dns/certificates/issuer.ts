import { createHash } from 'node:crypto';
import { ORDER_LIMIT_MS } from '../../../lib/model/certificate.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import type { KeyPair } from '../../../lib/model/front.ts';
import type { AcmeAccount, Table } from '../../state/index.ts';
import type { OrderRequest } from './acme.ts';
import { newKey } from './pem.ts';
import { oneLine, Refusal } from './refusal.ts';
import type { AcmeSettings } from './settings.ts';

/** What a service with `tls: auto` wants, and from whom. */
export interface Wish {
  /** Sorted. */
  names: string[];
  settings: AcmeSettings;
  digest: string;
}

export function wishFor(wanted: readonly string[], settings: AcmeSettings): Wish {
  const names = wanted.toSorted();
  return {
    names,
    settings,
    digest: createHash('sha256')
      .update(JSON.stringify([names, settings]))
      .digest('hex'),
  };
}

/** Gets certificates under the fleet's account with each authority. */
export class Issuer {
  readonly #accounts: Table<AcmeAccount>;
  readonly #publish: OrderRequest['publish'];
  readonly #beforeRequest: OrderRequest['beforeRequest'];
  #keying: Promise<unknown> = Promise.resolve();

  constructor(accounts: Table<AcmeAccount>, publish: OrderRequest['publish'], beforeRequest: () => void) {
    this.#beforeRequest = beforeRequest;
    this.#accounts = accounts;
    this.#publish = publish;
  }

  /** Rejects only with a `Refusal`. */
  async obtain({ names, settings }: Wish, stop: AbortSignal): Promise<KeyPair> {
    const limit = AbortSignal.timeout(ORDER_LIMIT_MS);
    const { host } = new URL(settings.directory);
    try {
      // Most fleets never order one, and the library is large.
      const { AcmeOrder } = await import('./acme.ts');
      const accountKey = await this.#accountKey(settings.directory);
      const signal = AbortSignal.any([stop, limit]);
      const hooks = { publish: this.#publish, beforeRequest: this.#beforeRequest };
      return await new AcmeOrder({ names, settings, accountKey, signal, ...hooks }).run();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (error instanceof EdgetideError) throw new Refusal(error.problem, error.remedy);
      if (limit.aborted) {
        const remedy = 'Check with `edgetide doctor` that it can reach the name server.';
        throw new Refusal(`${host} did not finish the order in ${ORDER_LIMIT_MS / 1000} s.`, remedy);
      }
      const remedy = 'Check that `--acme-directory` is the URL of an ACME directory.';
      throw new Refusal(`The order from ${host} broke off: ${oneLine(messageOf(error))}.`, remedy);
    }
  }

  /** In turn, so that two first orders make one account. */
  #accountKey(directory: string): Promise<string> {
    const key = this.#keying.then(async () => {
      const account = this.#accounts.get(directory) ?? { key: newKey() };
      if (!this.#accounts.has(directory)) await this.#accounts.put(directory, account);
      return account.key;
    });
    this.#keying = key.catch(() => undefined);
    return key;
  }
}

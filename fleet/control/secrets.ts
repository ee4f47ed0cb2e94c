import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import { secretsOf } from '../../lib/model/build.ts';
import { EdgetideError, refuseConflict } from '../../lib/model/errors.ts';
import type { SecretInfo, SecretSet } from '../../lib/model/secret.ts';
import { buildNamed, type Service } from '../../lib/model/service.ts';
import { type Certificates, tlsSecretsOf } from '../dns/index.ts';
import type { Catalogue, SecretEntry, ServiceEntry, State } from '../state/index.ts';
import { certifiedAs, revisionsIn } from '../state/index.ts';

/** Lists each secret that the service names, and whether an environment variable has to hold it. */
function usesIn(service: Service): { name: string; inEnv: boolean }[] {
  return Object.keys(service.builds).flatMap((name) => secretsOf(buildNamed(service, name)));
}

function checkUse(service: Service, name: string, { base64 }: Pick<SecretEntry, 'base64'>): void {
  const value = Buffer.from(base64, 'base64');
  if (!usesIn(service).some((use) => use.name === name && use.inEnv) || (isUtf8(value) && !value.includes(0))) return;
  const problem = `${service.name} puts the secret ${name} in its environment, which can hold only text.`;
  throw new EdgetideError('invalid', problem, 'Give it text in UTF-8, or name it under `files`.');
}

/** The version of each secret that the service names, so that a new value makes a new release. */
export function pinSecrets(service: Service, secrets: Catalogue['secrets']): ServiceEntry['secrets'] {
  const pins = usesIn(service).map(({ name }) => {
    const secret = secrets.get(name);
    if (!secret) {
      throw new EdgetideError('invalid', `There is no secret ${name}.`, `Run \`edgetide secret set ${name}\` first.`);
    }
    checkUse(service, name, secret);
    return [name, secret.version];
  });
  return pins.length > 0 ? Object.fromEntries(pins) : undefined;
}

type Use = (entry: ServiceEntry, secret: string) => boolean;
const holds: Use = ({ secrets = {} }, secret) => Object.hasOwn(secrets, secret);
const serves: Use = ({ service }, secret) => tlsSecretsOf(service).includes(secret);
const mayRollBackTo: Use = (entry, secret) =>
  Object.hasOwn(entry.rollout?.base?.secrets ?? {}, secret) || tlsSecretsOf(certifiedAs(entry)).includes(secret);

/** Stores secrets. Their values go only to hosts: in the command that starts an instance, or as a certificate. */
export class Secrets {
  readonly #state: State;
  readonly #catalogue: Catalogue;
  readonly #certificates: Certificates;
  readonly #revise: (entry: ServiceEntry) => Promise<unknown>;

  constructor(state: State, certificates: Certificates, revise: (entry: ServiceEntry) => Promise<unknown>) {
    for (const change of ['service', 'rollout'] as const) {
      state.events.on(change, () => state.leadership.leads && this.#dropUnused().catch(state.events.fault));
    }
    this.#state = state;
    this.#catalogue = state.catalogue;
    this.#certificates = certificates;
    this.#revise = revise;
  }

  list(): SecretInfo[] {
    const all = [...this.#catalogue.secrets].sort(([a], [b]) => (a < b ? -1 : 1));
    return all.map(([name, { changedAt }]) => ({ name, changedAt, usedBy: this.#usersOf(name, holds, serves) }));
  }

  /** The services whose instances hold the secret are rolled over to the new value, as after an apply. */
  set(name: string, value: Buffer): Promise<SecretSet> {
    return this.#state.store.inTurn(async () => {
      const { catalogue, clock } = this.#state;
      const now = clock.now();
      const base64 = value.toString('base64');
      for (const { service } of catalogue.services.values()) checkUse(service, name, { base64 });
      await this.#certificates.beforeSecret(name, value, now);
      const before = catalogue.secrets.get(name);
      const entry = before?.base64 === base64 ? before : this.#withValue(name, base64, now);
      await catalogue.secrets.put(name, entry);

      for (const user of this.#usersOf(name, holds)) {
        const current = catalogue.services.get(user);
        if (!current || current.secrets?.[name] === entry.version) continue;
        await this.#revise({ ...current, secrets: pinSecrets(current.service, catalogue.secrets) });
      }
      const info = {
        name,
        changedAt: entry.changedAt,
        usedBy: this.#usersOf(name, holds, serves),
        changed: entry !== before,
      };
      const certificates = this.#usersOf(name, serves).flatMap((service) => this.#certificates.status(service) ?? []);
      return certificates.length > 0 ? { ...info, certificates, restarted: this.#usersOf(name, holds) } : info;
    });
  }

  /** Forgets the earlier values that no revision in use was made with. */
  async #dropUnused(): Promise<void> {
    const catalogue = this.#catalogue;
    const trimmed = (): [string, SecretEntry][] =>
      [...catalogue.secrets].flatMap(([name, { earlier, ...secret }]): [string, SecretEntry][] => {
        const kept = earlier && this.#inUse(name, earlier);
        return isDeepStrictEqual(kept, earlier) ? [] : [[name, { ...secret, earlier: kept }]];
      });
    if (trimmed().length === 0) return;
    await this.#state.store.inTurn(() =>
      Promise.all(trimmed().map(([name, secret]) => catalogue.secrets.put(name, secret))),
    );
  }

  /** A value that is set again keeps its version, so that undoing a bad one restarts nothing. */
  #withValue(name: string, base64: string, now: number): SecretEntry {
    const before = this.#catalogue.secrets.get(name);
    const known = Object.entries({ ...before?.earlier, ...(before && { [before.version]: before.base64 }) });
    // Random, since a digest of the value would let whoever sees a release test guesses against it.
    const [version = this.#state.ids.hex(8)] = known.find(([, value]) => value === base64) ?? [];
    const earlier = this.#inUse(name, Object.fromEntries(known.filter(([other]) => other !== version)));
    return { base64, version, changedAt: now, earlier };
  }

  #inUse(name: string, byVersion: Record<string, string>): Record<string, string> | undefined {
    const pinned = new Set(
      [...this.#catalogue.services.values()].flatMap(revisionsIn).map(({ secrets }) => secrets?.[name]),
    );
    const kept = Object.entries(byVersion).filter(([version]) => pinned.has(version));
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  }

  remove(name: string): Promise<void> {
    return this.#state.store.inTurn(async () => {
      if (!this.#catalogue.secrets.has(name)) {
        throw new EdgetideError('not-found', `There is no secret ${name}.`, 'List them with `edgetide secret ls`.');
      }
      const users = this.#usersOf(name, holds, serves).join(' and ');
      if (users) refuseConflict(`${name} is used by ${users}.`, 'Take it out of there first.');
      const [user] = this.#usersOf(name, mayRollBackTo);
      if (user) {
        const problem = `${name} is used by the release of ${user} that is being replaced.`;
        refuseConflict(problem, 'Remove it once a rollout is done; `edgetide status` shows that.');
      }
      await this.#catalogue.secrets.remove(name);
    });
  }

  #usersOf(secret: string, ...uses: Use[]): string[] {
    const users = [...this.#catalogue.services].filter(([, entry]) => uses.some((use) => use(entry, secret)));
    return users.map(([service]) => service).sort();
  }
}

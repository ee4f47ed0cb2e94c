import type { FleetEvent } from '../../../lib/model/events.ts';
import type { Cancel } from '../../../lib/support/clock.ts';
import { within } from '../../../lib/support/clock.ts';
import type { Change, Mirror, State, UnitSample } from '../../state/index.ts';
import type { Etcd } from '../etcd/client.ts';
import { EtcdError } from '../etcd/errors.ts';
import type { Cells } from './cells.ts';
import { Compactor } from './compaction.ts';
import { INTERVALS_KEPT, pagesOf } from './demand-pages.ts';
import type { DemandReader } from './demand-reader.ts';
import { DemandWriter } from './demand-writer.ts';
import type { Keyring } from './keyring.ts';
import { HEAD, MARKER, readMarker } from './layout.ts';
import { Outbox, PATIENCE_MS } from './outbox.ts';
import { sealFleet } from './seal-fleet.ts';
import { notLeading, unknownOutcome, type Writer } from './writer.ts';

const DAY_MS = 86_400_000;
const FIRST_TIDY_MS = 30_000;
const TIDY_EVERY_MS = 300_000;

export interface TermParts {
  state: State;
  client: Etcd;
  keyring: Keyring;
  writer: Writer;
  cells: Cells;
  demand: DemandReader;
  compacts: boolean;
}

/** All that goes to etcd in one term as leader. */
export class Term implements Mirror {
  readonly #parts: TermParts;
  readonly #onFailure: (error: unknown) => void;
  readonly #outbox: Outbox;
  readonly #demand: DemandWriter;
  readonly #compactor: Compactor;
  readonly #unsubscribe: () => void;
  #turns: Promise<unknown> = Promise.resolve();
  #writes = 0;
  #sampling: Cancel | undefined;
  #tidying: Cancel | undefined;

  constructor(parts: TermParts, onFailure: (error: unknown) => void) {
    const { state, client, writer, cells, compacts } = parts;
    this.#parts = parts;
    this.#onFailure = (error) => writer.hasEnded || onFailure(error);
    this.#outbox = new Outbox(writer, cells, { onLate: (changes) => state.adopt(changes), onFailure });
    this.#demand = new DemandWriter(writer, state.store);
    this.#compactor = new Compactor(client, writer, compacts);
    this.#unsubscribe = state.subscribe((event) => this.#heard(event));
    this.#tidyAfter(FIRST_TIDY_MS);
  }

  get warnings(): string[] {
    return this.#compactor.warnings;
  }

  /** Seals what is in the clear, and drops it from etcd's history if it may. A sealed fleet is left alone. */
  async seal(): Promise<void> {
    const { client, keyring } = this.#parts;
    if (!keyring.hasClearValues) return;
    // A try that failed may have changed the marker.
    const marker = readMarker((await client.get(MARKER))?.value);
    const key = keyring.keyFor(marker);
    if (!marker || !keyring.hasClearValues) return;
    await sealFleet(this.#parts, marker.fleet, key ?? keyring.ensureKey());
    await this.#compactor.run(this.#parts.state.clock.now());
  }

  async write(changes: readonly Change[], keep: () => void): Promise<void> {
    await this.#checkQuorum();
    await this.#outbox.write(changes, keep);
    this.#writes++;
  }

  queue(change: Change): void {
    this.#outbox.queue(change);
  }

  async seed(samples: readonly UnitSample[]): Promise<void> {
    await this.#checkQuorum();
    await this.#demand.put(pagesOf('seed', samples, this.#parts.state.ids));
  }

  /** What the command leaves to the loop's records, such as a target, is in etcd too by the time it is answered. */
  inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result> {
    // Outside the queue, so that without a quorum many commands are refused at once, and not one after another.
    const checked = this.#checkQuorum();
    const turn = Promise.all([checked, this.#turns]).then(async () => {
      if (this.#parts.writer.hasEnded) throw notLeading();
      const writes = this.#writes;
      const result = await command();
      const flushed = this.#outbox.flush().then((failure) => ({ failure }));
      const { failure } = (await within(PATIENCE_MS, flushed, this.#parts.state.clock)) ?? { failure: true };
      if (failure && this.#writes === writes) throw unstored(failure);
      return result;
    });
    this.#turns = Promise.allSettled([this.#turns, turn]).then(() => undefined);
    return turn;
  }

  async flush(): Promise<void> {
    await Promise.all([this.#outbox.flush(), this.#demand.flush().catch(this.#onFailure)]);
  }

  async tidy(now: number): Promise<void> {
    const { state, client, demand } = this.#parts;
    // First, since a full etcd refuses the rest.
    await this.#compactor.run(now);
    const kept = Math.min(state.retention.days * DAY_MS, INTERVALS_KEPT * state.interval * 1000);
    await this.#demand.tidy(client, demand, () => state.retention.cutoff(now, kept));
  }

  end(): void {
    this.#unsubscribe();
    this.#sampling?.();
    this.#tidying?.();
  }

  /** A member that has just lost its quorum still takes a write, and may apply it much later. It answers no read. */
  async #checkQuorum(): Promise<void> {
    await this.#parts.client.get(HEAD).catch((error: unknown) => {
      if (!(error instanceof EtcdError)) throw error;
      throw new EtcdError(error.fault, error.problem, { remedy: `Nothing was changed. ${error.remedy}` });
    });
  }

  #heard(event: FleetEvent): void {
    if (event.type !== 'sample' && event.type !== 'gap') return;
    const { service, site, time, interval, demand } = event;
    this.#demand.add({ service, site, time, interval, demand, cpu: this.#parts.state.store.history.isCpu(service) });
    this.#sampling ??= this.#parts.state.clock.soon(() => {
      this.#sampling = undefined;
      this.#demand.flush().catch(this.#onFailure);
    });
  }

  #tidyAfter(milliseconds: number): void {
    if (this.#parts.writer.hasEnded) return;
    const tidy = async (): Promise<void> => {
      await this.tidy(this.#parts.state.clock.now()).catch(this.#onFailure);
      this.#tidyAfter(TIDY_EVERY_MS);
    };
    this.#tidying = this.#parts.state.clock.after(milliseconds, tidy);
  }
}

function unstored(failure: unknown): Error {
  if (!(failure instanceof EtcdError)) return unknownOutcome();
  const remedy = `The command has been carried out, but another leader would not know of it. ${failure.remedy}`;
  return new EtcdError(failure.fault, failure.problem, { remedy });
}

import { EventEmitter } from 'node:events';
import { type Batch, describeBatch, paperCycle } from '../../evaluation/experiment/load.ts';
import type { Fleet } from '../../fleet/index.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { nodeModule } from '../common/define-node.ts';
import { NUMBERS } from '../common/form-rules.ts';
import { Sandbox } from '../common/sandbox.ts';
import { filled, formNumber } from '../common/settings.ts';

interface SampleSettings {
  service: string;
  port: number;
  load: boolean;
}

/** A running sandbox. The fleet keeps it, so that its instances and its place in the load cycle survive a redeploy. */
class SampleRun extends EventEmitter<{ batch: [Batch] }> {
  /** Resolves to the name that the service answers at. */
  readonly started: Promise<string>;
  readonly #sandbox: Sandbox;
  #closed = false;

  constructor(fleet: Fleet, settings: SampleSettings) {
    super();
    this.#sandbox = new Sandbox(fleet, settings.service, settings.port);
    this.started = this.#start(fleet, settings);
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#sandbox.close();
  }

  async #start(fleet: Fleet, { load }: SampleSettings): Promise<string> {
    // A run with the node's earlier settings still has the agents' folders.
    await fleet.companions.sweep((other) => other instanceof SampleRun);
    if (this.#closed || fleet.companions.all().some((other) => other instanceof SampleRun && other !== this)) {
      throw new EdgetideError('conflict', 'A fleet takes one sample node.', 'Delete the others.');
    }
    const destination = await this.#sandbox.start();
    if (load) void this.#sandbox.play(paperCycle(), destination, (batch) => this.emit('batch', batch));
    return destination.name;
  }
}

function sample({ id, form, fleet, send, show, fail }: Context): Behaviour {
  const service = String(filled(form.service) ?? 'sample');
  const port = formNumber(form.port, NUMBERS.port, 'The port');
  const settings = { service, port, load: form.load !== false };
  const key = JSON.stringify([settings, fleet.interval]);
  let run: SampleRun | undefined;

  const onBatch = (batch: Batch): void => {
    show(batch.failed > 0 ? 'red' : 'green', describeBatch(batch));
    send({ topic: service, payload: { ...batch } });
  };
  const begin = (): void => {
    const taken = fleet.companions.take(key, id, () => new SampleRun(fleet, settings)) as SampleRun;
    run = taken.on('batch', onBatch);
    show('blue', 'starting three agents');
    taken.started
      .then(
        (name) => run === taken && show('green', `${name}:${port}`),
        (error: unknown) => {
          if (run === taken && detach()) fail(error);
          return fleet.companions.revoke(taken);
        },
      )
      .catch(fail);
  };
  const detach = (): SampleRun | undefined => {
    const held = run?.off('batch', onBatch);
    run = undefined;
    return held;
  };
  if (fleet.leadership.leads) begin();

  return {
    // The sample runs on the leader alone, since a new leader forgets the last one's local agents.
    onEvent(event): void {
      if (event.type !== 'leadership') return;
      if (event.role === 'leader' && !run) begin();
      const ended = event.role === 'standby' && detach();
      if (ended) fleet.companions.revoke(ended).catch(fail);
    },
    onClose(): void {
      detach();
    },
  };
}

export default nodeModule('edgetide-sample', sample);

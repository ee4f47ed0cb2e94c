import { EventEmitter } from 'node:events';
import type { Batch } from '../../evaluation/experiment/load.ts';
import { paperCycle } from '../../evaluation/experiment/load.ts';
import type { Fleet } from '../../fleet/index.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { Sandbox } from '../common/sandbox.ts';

export interface SampleSettings {
  service: string;
  port: number;
  load: boolean;
}

/** A running sandbox. The fleet keeps it, so that its instances and its place in the cycle survive a redeploy. */
export class SampleRun extends EventEmitter<{ batch: [Batch] }> {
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

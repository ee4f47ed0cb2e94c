import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import type { Progress, Saved } from '../../evaluation/experiment/run/experiment.ts';
import type { Choices } from '../../evaluation/experiment/scenario/file.ts';
import type { Fleet } from '../../fleet/index.ts';
import { EdgetideError } from '../../lib/model/errors.ts';

export interface Order extends Choices {
  scenario: string;
  shaping: boolean;
}

/** One node's experiments. The fleet keeps it, so that one of several hours survives a redeploy. */
export class Runner extends EventEmitter<{ progress: [Progress]; done: [Saved]; failed: [unknown] }> {
  /** While one runs. */
  latest: Progress | undefined;
  readonly #fleet: Fleet;
  #running: { stop: AbortController; ended: Promise<void> } | undefined;

  constructor(fleet: Fleet) {
    super();
    this.#fleet = fleet;
  }

  start(order: Order): void {
    // Every orchestrator runs the flow, and a standby would have the leader run it a second time.
    this.#fleet.leadership.require();
    if (this.#running) {
      throw new EdgetideError('conflict', 'Its experiment is still running.', 'Wait, or send msg.stop to end it.');
    }
    const stop = new AbortController();
    const ended = this.#run(order, stop.signal)
      .finally(() => {
        this.#running = undefined;
        this.latest = undefined;
      })
      .then(
        (saved) => void this.emit('done', saved),
        (error: unknown) => void this.emit('failed', error),
      );
    this.#running = { stop, ended };
  }

  /** What was measured is kept. */
  async close(): Promise<void> {
    this.#running?.stop.abort();
    await this.#running?.ended;
  }

  async #run({ scenario: source, shaping, ...choices }: Order, signal: AbortSignal): Promise<Saved> {
    const [{ loadScenario }, { folderName, runAndSave }] = await Promise.all([
      import('../../evaluation/experiment/scenario/file.ts'),
      import('../../evaluation/experiment/run/experiment.ts'),
    ]);
    const scenario = await loadScenario(source, choices);
    const dir = join(this.#fleet.dataDir, 'experiments', folderName(scenario.name, Date.now()));
    const onProgress = (progress: Progress): void => {
      if (progress.type === 'run') this.latest = progress;
      this.emit('progress', progress);
    };
    // The fleet itself may be closing, and Node-RED gives that only a few seconds.
    return runAndSave(this.#fleet.client(), scenario, dir, { shaping, signal, onProgress, leavesAtOnce: true });
  }
}

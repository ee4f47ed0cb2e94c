import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { timeLeftText } from '../../evaluation/experiment/results/quantities.ts';
import type { Progress, Saved } from '../../evaluation/experiment/run/experiment.ts';
import type { Choices } from '../../evaluation/experiment/scenario/file.ts';
import type { Fleet } from '../../fleet/index.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { plural } from '../../lib/model/units.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { nodeModule } from '../common/define-node.ts';
import { type Form, filled } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';

interface ExperimentRequest extends Choices {
  scenario: string;
  shaping: boolean;
}

/** Runs one node's experiments. The fleet keeps it, so that an experiment of several hours survives a redeploy. */
class Runner extends EventEmitter<{ progress: [Progress]; done: [Saved]; failed: [unknown] }> {
  /** The progress of the running experiment, if there is one. */
  latest: Progress | undefined;
  readonly #fleet: Fleet;
  #running: { stop: AbortController; ended: Promise<void> } | undefined;

  constructor(fleet: Fleet) {
    super();
    this.#fleet = fleet;
  }

  start(request: ExperimentRequest): void {
    // Every orchestrator runs the flow, and a standby would have the leader run it a second time.
    this.#fleet.leadership.require();
    if (this.#running) {
      throw new EdgetideError('conflict', 'Its experiment is still running.', 'Wait, or send msg.stop to end it.');
    }
    const stop = new AbortController();
    const ended = this.#run(request, stop.signal)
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

  /** Stops the running experiment, and keeps what it has measured. */
  async close(): Promise<void> {
    this.#running?.stop.abort();
    await this.#running?.ended;
  }

  async #run({ scenario: source, shaping, ...choices }: ExperimentRequest, signal: AbortSignal): Promise<Saved> {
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

function requestOf(form: Form, message: Message): ExperimentRequest {
  const registry = filled(message.registry) ?? filled(form.registry);
  return {
    scenario: String(filled(message.scenario) ?? filled(form.scenario) ?? 'deployment'),
    quick: (message.quick ?? form.quick) === true,
    registry: registry === undefined ? undefined : String(registry),
    shaping: form.shaping !== false,
  };
}

function experiment({ id, form, fleet, send, show, fail }: Context): Behaviour {
  const runner = fleet.companions.take(`experiment ${id}`, id, () => new Runner(fleet)) as Runner;
  function showProgress(progress: Progress | undefined): void {
    if (progress?.type === 'waiting') show('yellow', progress.reason);
    if (progress?.type !== 'run') return;
    show('blue', `run ${progress.number} of ${progress.runs}, ${timeLeftText(progress.secondsLeft)}`);
  }
  runner.on('progress', (progress: Progress) => {
    showProgress(progress);
    send([null, { topic: progress.type, payload: structuredClone(progress) }]);
  });
  runner.on('done', ({ result: { name, runs, interrupted }, summary, files }: Saved) => {
    const failed = runs.filter(({ error }) => error).length;
    const outcome = interrupted ? 'interrupted' : `${plural(runs.length, 'run')}, ${failed || 'none'} failed`;
    show(interrupted || failed > 0 ? 'yellow' : 'green', `${name}: ${outcome}`);
    send([{ topic: name, payload: summary, files }, null]);
  });
  runner.on('failed', fail);
  showProgress(runner.latest);

  return {
    idle: 'waiting for a message',
    async onInput(message): Promise<undefined> {
      if (message.stop) await runner.close();
      else runner.start(requestOf(form, message));
    },
    onClose(): void {
      runner.removeAllListeners();
    },
  };
}

export default nodeModule('edgetide-experiment', experiment);

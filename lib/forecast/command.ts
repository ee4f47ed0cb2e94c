import pLimit from 'p-limit';
import { EdgetideError } from '../model/errors.ts';
import { backOffMs } from '../support/back-off.ts';
import { BoundedMap } from '../support/bounded-map.ts';
import { forecastOf } from './answer.ts';
import { CommandProcess } from './command/process.ts';
import { commandError } from './command/protocol.ts';
import {
  type DemandRecord,
  type SeriesPosition,
  startRecord,
  unsentValues,
  withGap,
  withValue,
} from './command/record.ts';
import { shortName } from './command/settings.ts';
import type { Forecast, Predictor } from './predictor.ts';

interface CommandSettings {
  words: readonly [string, ...string[]];
  cwd?: string;
  /** In seconds. */
  timeLimit: number;
  history: number;
  /** Called when the command ends while no request is waiting for it. */
  onFailure?(error: EdgetideError): void;
  /** In milliseconds. */
  clock?(): number;
}

/** Multiples of the time limit. A series' first answer gets longer, because it may wait for imports and training. */
const TIME_LIMIT_FACTORS = { reset: 6, queue: 12 };
const LONGEST_PAUSE_MS = 60_000;
const MAX_SERIES = 10_000;

/** The first failure brings no pause, so that one service which crashes the command does not delay the others. */
export function pauseAfter(failures: number): number {
  return backOffMs(failures - 1, 1000, LONGEST_PAUSE_MS);
}

/** Keeps a command running, and sends each new process the history that it lacks. */
class CommandRunner {
  readonly #settings: CommandSettings;
  readonly #clock: () => number;
  #process: CommandProcess | undefined;
  /** How much of each series the current process has been sent. */
  readonly #sent = new BoundedMap<string, SeriesPosition>(MAX_SERIES, (series) => this.#ended.add(series));
  readonly #ended = new Set<string>();
  readonly #inTurn = pLimit(1);
  #failures = 0;
  #pause: { until: number; cause: EdgetideError } | undefined;
  #isAsking = false;
  #isClosed = false;

  constructor(settings: CommandSettings) {
    this.#settings = settings;
    this.#clock = settings.clock ?? ((): number => performance.now());
  }

  start(): CommandProcess {
    if (this.#process) return this.#process;
    const left = (this.#pause?.until ?? 0) - this.#clock();
    if (this.#pause && left > 0) {
      const { kind, problem, remedy } = this.#pause.cause;
      throw new EdgetideError(kind, problem, `It is left for ${Math.ceil(left / 1000)} s more. ${remedy}`);
    }
    const running = new CommandProcess(this.#settings.words, this.#settings.cwd);
    this.#process = running;
    void running.ended.then((cause) => {
      this.#process = undefined;
      this.#sent.clear();
      this.#ended.clear();
      this.#pause = { until: this.#clock() + pauseAfter(++this.#failures), cause };
      if (!this.#isAsking && !this.#isClosed) this.#settings.onFailure?.(cause);
    });
    return running;
  }

  forecast(series: string, record: DemandRecord, steps: number): Promise<Forecast> {
    const deadline = this.#clock() + TIME_LIMIT_FACTORS.queue * this.#settings.timeLimit * 1000;
    return this.#inTurn(() => {
      if (this.#isClosed) throw commandError('has been stopped', 'Nothing needs doing.');
      if (this.#clock() > deadline)
        throw commandError('has fallen behind', 'Make it faster, or give it fewer services.');
      return this.#ask(series, record, steps);
    });
  }

  forget(series: string): void {
    if (this.#sent.delete(series)) this.#ended.add(series);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#process?.stop();
  }

  async #ask(series: string, record: DemandRecord, steps: number): Promise<Forecast> {
    const { history, timeLimit } = this.#settings;
    const running = this.start();
    const unsent = unsentValues(record, this.#sent.get(series), history);
    this.#ended.delete(series);
    this.#sent.set(series, { run: record.run, count: record.count });

    const forget = [...this.#ended];
    this.#ended.clear();

    this.#isAsking = true;
    const seconds = timeLimit * (unsent.reset ? TIME_LIMIT_FACTORS.reset : 1);
    const reply = await running.ask({ series, ...unsent, steps, forget }, seconds).finally(() => {
      this.#isAsking = false;
    });
    this.#failures = 0;
    try {
      if (reply.error == null) return forecastOf(reply, steps, 'The command');
      const problem = `reports ${JSON.stringify(reply.error).slice(0, 500)}`;
      throw commandError(problem, 'The series begins again at its next request.');
    } catch (error) {
      // The series must begin again, because the command may have learned only part of the request.
      this.forget(series);
      throw running.withStderr(error as EdgetideError);
    }
  }
}

interface CommandPredictor extends Predictor<DemandRecord> {
  /** Starts the command now, and not at the first forecast. */
  warmUp(): void;
  close(): Promise<void>;
}

/** Runs a predictor in another process. `observe` only records demand, so none is lost while the command is down. */
export function createCommandPredictor(settings: CommandSettings): CommandPredictor {
  const { words, history } = settings;
  const runner = new CommandRunner(settings);
  return {
    label: shortName(words),
    edition: String(history),
    history,
    saveEvery: 20,
    start: startRecord,
    observe: (record, value, moment) => withValue(record, value, moment, history),
    skip: (record, missing) => withGap(record, missing, history),
    forecast: (record, steps, series = 'trace') => runner.forecast(series, record, steps),
    forget: (series) => runner.forget(series),
    warmUp: () => void runner.start(),
    close: () => runner.close(),
  };
}

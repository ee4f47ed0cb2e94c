import { EdgetideError } from '../../model/errors.ts';
import { forecastOf } from '../answer.ts';
import type { Forecast } from '../predictor.ts';
import { breach, type Reply } from './protocol.ts';
import { type DemandRecord, newsOf, type Position } from './record.ts';
import { Session } from './session.ts';

export interface CommandSettings {
  words: readonly [string, ...string[]];
  cwd?: string;
  /** In seconds. */
  timeLimit: number;
  history: number;
  /** Hears of an end that no request was waiting on. */
  onFailure?(error: EdgetideError): void;
  /** In milliseconds. */
  clock?(): number;
}

/** In time limits. A series' first answer may wait for imports, and for training. */
const PATIENCE = { reset: 6, queue: 12 };
const LONGEST_PAUSE_MS = 60_000;
const MOST_SERIES = 10_000;

/** None after the first failure, so that one service which crashes the command does not cost the others their turn. */
export function pauseAfter(failures: number): number {
  return failures < 2 ? 0 : Math.min(1000 * 2 ** (failures - 2), LONGEST_PAUSE_MS);
}

/** Keeps a command running, and tells each run of it the history that it lacks. */
export class Runner {
  readonly #settings: CommandSettings;
  readonly #clock: () => number;
  #session: Session | undefined;
  /** By series, least recently used first. */
  readonly #told = new Map<string, Position>();
  readonly #ended = new Set<string>();
  #queue: Promise<unknown> = Promise.resolve();
  #failures = 0;
  #pause: { until: number; cause: EdgetideError } | undefined;
  #isAsking = false;
  #isClosed = false;

  constructor(settings: CommandSettings) {
    this.#settings = settings;
    this.#clock = settings.clock ?? ((): number => performance.now());
  }

  start(): Session {
    if (this.#session) return this.#session;
    const left = (this.#pause?.until ?? 0) - this.#clock();
    if (this.#pause && left > 0) {
      const { kind, problem, remedy } = this.#pause.cause;
      throw new EdgetideError(kind, problem, `It is left for ${Math.ceil(left / 1000)} s more. ${remedy}`);
    }
    const session = new Session(this.#settings.words, this.#settings.cwd);
    this.#session = session;
    void session.ended.then((cause) => {
      this.#session = undefined;
      this.#told.clear();
      this.#ended.clear();
      this.#pause = { until: this.#clock() + pauseAfter(++this.#failures), cause };
      if (!this.#isAsking && !this.#isClosed) this.#settings.onFailure?.(cause);
    });
    return session;
  }

  forecast(series: string, record: DemandRecord, steps: number): Promise<Forecast> {
    const deadline = this.#clock() + PATIENCE.queue * this.#settings.timeLimit * 1000;
    const answer = this.#queue.then(() => {
      if (this.#isClosed) throw breach('has been stopped', 'Nothing needs doing.');
      if (this.#clock() > deadline) throw breach('has fallen behind', 'Make it faster, or give it fewer services.');
      return this.#ask(series, record, steps);
    });
    this.#queue = answer.catch(() => undefined);
    return answer;
  }

  forget(series: string): void {
    if (this.#told.delete(series)) this.#ended.add(series);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#session?.stop();
  }

  async #ask(series: string, record: DemandRecord, steps: number): Promise<Forecast> {
    const { history, timeLimit } = this.#settings;
    const session = this.start();
    const news = newsOf(record, this.#told.get(series), history);
    this.#told.delete(series);
    this.#ended.delete(series);
    this.#told.set(series, { run: record.run, count: record.count });
    if (this.#told.size > MOST_SERIES) this.forget(this.#told.keys().next().value ?? series);
    const forget = [...this.#ended];
    this.#ended.clear();

    this.#isAsking = true;
    const reply = await session
      .ask({ series, ...news, steps, forget }, timeLimit * (news.reset ? PATIENCE.reset : 1))
      .finally(() => {
        this.#isAsking = false;
      });
    this.#failures = 0;
    try {
      return forecastIn(reply, steps);
    } catch (error) {
      // There is no knowing how much of the request it learned.
      this.forget(series);
      throw session.withStderr(error as EdgetideError);
    }
  }
}

function forecastIn(reply: Reply, steps: number): Forecast {
  if (reply.error == null) return forecastOf(reply, steps, 'The command');
  throw breach(`reports ${JSON.stringify(reply.error).slice(0, 500)}`, 'The series begins again at its next request.');
}

import { stripVTControlCharacters } from 'node:util';
import { codeOf, EdgetideError } from '../../model/errors.ts';
import { quote } from '../../model/validate.ts';
import { type ProcessGroup, startGroup } from './process-group.ts';
import { breach, lineSplitter, type Reply, type Request, replyOf, requestLine } from './protocol.ts';

const STDERR_KEPT = 2000;
/** For a command to end by itself once its input has, and for its pipes to empty once it has ended. */
const GRACE_MS = 1000;

function cannotStart(program: string, error: Error): EdgetideError {
  const causes: Record<string, string> = { ENOENT: 'is not found', EACCES: 'may not be run' };
  const cause = causes[codeOf(error) ?? ''] ?? `cannot be started (${error.message})`;
  return breach(`${quote(program)} ${cause}`, 'Install it, or give the full path of a program.');
}

/** One run of the command. It takes one request at a time, and ends at the first breach of the protocol. */
export class Session {
  /** Resolves to why it ended. */
  readonly ended: Promise<EdgetideError>;
  readonly #group: ProcessGroup;
  #cause: EdgetideError | undefined;
  #stderr = '';
  #lastId = 0;
  #onReply: ((reply: Reply) => void) | undefined;
  #onEnd: ((error: EdgetideError) => void) | undefined;

  constructor(words: readonly [string, ...string[]], cwd: string | undefined) {
    try {
      this.#group = startGroup(words, cwd);
    } catch (error) {
      throw cannotStart(words[0], error as Error);
    }
    const { child } = this.#group;
    child.on('error', (error) => this.#abort(cannotStart(words[0], error)));
    // A command that has gone is reported by its exit.
    child.stdin.on('error', () => undefined);
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    });
    const linesIn = lineSplitter();
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      try {
        if (!this.#cause) for (const line of linesIn(text)) this.#take(line);
      } catch (error) {
        this.#abort(error as EdgetideError);
      }
    });
    // Something that left the group may still hold the pipes.
    child.on('exit', () => {
      setTimeout(() => [child.stdout, child.stderr].map((pipe) => pipe.destroy()), GRACE_MS).unref();
    });
    this.ended = new Promise((resolve) => {
      child.on('close', (code, signal) => {
        const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
        const error = this.withStderr(this.#cause ?? breach(how, 'It must keep running until its input ends.'));
        resolve(error);
        this.#onEnd?.(error);
      });
    });
  }

  ask(request: Request, seconds: number): Promise<Reply> {
    const timer = setTimeout(() => {
      const remedy = 'Make it flush its output after each answer, or raise its time limit.';
      this.#abort(breach(`gave no answer in ${Number(seconds.toPrecision(6))} s`, remedy));
    }, seconds * 1000);
    return new Promise<Reply>((resolve, reject) => {
      [this.#onReply, this.#onEnd] = [resolve, reject];
      this.#group.child.stdin.write(requestLine(++this.#lastId, request));
    }).finally(() => clearTimeout(timer));
  }

  async stop(): Promise<void> {
    this.#cause ??= breach('has been stopped', 'Nothing needs doing.');
    this.#group.child.stdin.end();
    const timer = setTimeout(this.#group.kill, GRACE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  withStderr({ kind, problem, remedy }: EdgetideError): EdgetideError {
    const text = stripVTControlCharacters(this.#stderr)
      .replace(/[^\P{Cc}\n\t]/gu, '')
      .trim();
    return new EdgetideError(kind, problem, text ? `${remedy} Its standard error ended with:\n${text}` : remedy);
  }

  #take(line: string): void {
    const reply = replyOf(line, this.#onReply && this.#lastId);
    this.#onReply?.(reply);
    this.#onReply = undefined;
  }

  #abort(cause: EdgetideError): void {
    this.#cause ??= cause;
    this.#group.kill();
  }
}

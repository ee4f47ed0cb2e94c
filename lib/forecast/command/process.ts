import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { codeOf, EdgetideError } from '../../model/errors.ts';
import { quote } from '../../model/validate.ts';
import { errorLineOf } from './error-line.ts';
import {
  type CommandReply,
  type CommandRequest,
  commandError,
  lineSplitter,
  replyOf,
  requestLine,
} from './protocol.ts';

// Kills the group when its input ends, which happens however this process dies. An exit handler would miss SIGKILL.
const WATCHDOG = 'read -r _; kill -s KILL -- "-$1"';

/** `kill` ends the child and whatever it has started. */
type ProcessGroup = { child: ChildProcessWithoutNullStreams; kill(): void };

/** Starts a program, with no shell, in a group that outlives neither the program nor this process. */
function startGroup([program = '', ...args]: readonly string[], cwd: string | undefined): ProcessGroup {
  // Edgetide's own variables may hold its token.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('EDGETIDE_'));
  const env = { PYTHONUNBUFFERED: '1', ...Object.fromEntries(inherited) };
  const child = spawn(program, args, { cwd, env, detached: true });
  const { pid } = child;
  if (pid === undefined) return { child, kill: () => undefined };

  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'edgetide-watchdog', String(pid)], {
    cwd: '/',
    env: {},
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  }).on('error', () => undefined);
  let isKilled = false;
  const kill = (): void => {
    // Kill only once: when the group is empty, its ID may be given to another.
    if (isKilled) return;
    isKilled = true;
    try {
      process.kill(-pid, 'SIGKILL');
    } catch {
      child.kill('SIGKILL');
    }
    watchdog.kill('SIGKILL');
  };
  child.on('exit', kill);
  return { child, kill };
}

const STDERR_KEPT = 2000;
/** The time for a command to exit after its input ends, and for its pipes to empty after it exits. */
const GRACE_MS = 1000;

function cannotStart(program: string, error: Error): EdgetideError {
  const causes: Record<string, string> = { ENOENT: 'is not found', EACCES: 'may not be run' };
  const cause = causes[codeOf(error) ?? ''] ?? `cannot be started (${error.message})`;
  return commandError(`${quote(program)} ${cause}`, 'Install it, or give the full path of a program.');
}

/** One process of the command. It takes one request at a time, and is killed when it breaks the protocol. */
export class CommandProcess {
  /** Resolves to the reason that the process ended. */
  readonly ended: Promise<EdgetideError>;
  readonly #group: ProcessGroup;
  #cause: EdgetideError | undefined;
  #stderr = '';
  #lastId = 0;
  #onReply: ((reply: CommandReply) => void) | undefined;
  #onEnd: ((error: EdgetideError) => void) | undefined;

  constructor(words: readonly [string, ...string[]], cwd: string | undefined) {
    try {
      this.#group = startGroup(words, cwd);
    } catch (error) {
      throw cannotStart(words[0], error as Error);
    }
    const { child } = this.#group;
    child.on('error', (error) => this.#abort(cannotStart(words[0], error)));
    // A write to a dead command can be ignored, because its exit is reported.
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
        const said = errorLineOf(this.#printableStderr());
        const crash = commandError(said ? `${how}: ${said}` : how, 'It must keep running until its input ends.');
        const error = this.withStderr(this.#cause ?? crash);
        resolve(error);
        this.#onEnd?.(error);
      });
    });
  }

  ask(request: CommandRequest, seconds: number): Promise<CommandReply> {
    const timer = setTimeout(() => {
      const remedy = 'Make it flush its output after each answer, or raise its time limit.';
      this.#abort(commandError(`gave no answer in ${Number(seconds.toPrecision(6))} s`, remedy));
    }, seconds * 1000);
    return new Promise<CommandReply>((resolve, reject) => {
      [this.#onReply, this.#onEnd] = [resolve, reject];
      this.#group.child.stdin.write(requestLine(++this.#lastId, request));
    }).finally(() => clearTimeout(timer));
  }

  async stop(): Promise<void> {
    this.#cause ??= commandError('has been stopped', 'Nothing needs doing.');
    this.#group.child.stdin.end();
    const timer = setTimeout(this.#group.kill, GRACE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  withStderr({ kind, problem, remedy }: EdgetideError): EdgetideError {
    const text = this.#printableStderr();
    return new EdgetideError(kind, problem, text ? `${remedy} Its standard error ended with:\n${text}` : remedy);
  }

  #printableStderr(): string {
    return stripVTControlCharacters(this.#stderr)
      .replace(/[^\P{Cc}\n\t]/gu, '')
      .trim();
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

import ssh2, { type AnyAuthMethod, type AuthHandlerMiddleware, type ParsedKey } from 'ssh2';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Operator } from '../operator.ts';
import { readIfThere } from './read-file.ts';
import type { Stop } from './route.ts';

const PASSPHRASE_TRIES = 3;

/** The user's ways to log in. A passphrase is asked for once, and only when its key's turn has come. */
export class Identities {
  readonly #operator: Operator;
  readonly #agentSocket: string | undefined;
  readonly #named: string[];
  readonly #keys = new Map<string, ParsedKey | string>();

  constructor(operator: Operator, agentSocket: string | undefined, identityFile?: string) {
    this.#operator = operator;
    this.#agentSocket = agentSocket;
    this.#named = identityFile === undefined ? [] : [identityFile];
    if (identityFile !== undefined && readIfThere(identityFile) === undefined) {
      throw new EdgetideError(
        'invalid',
        `There is no key at ${identityFile}.`,
        'Give --identity a private key’s file.',
      );
    }
  }

  /** Tries --identity, then the SSH agent, and then the files that ssh would try. */
  forLoginAt(stop: Stop): AuthHandlerMiddleware {
    const methods = this.#methods(stop);
    return (_left, _partial, next) => {
      const offer = next as (method: AnyAuthMethod | false) => void;
      methods.next().then(
        ({ value }) => offer(value ?? false),
        () => offer(false),
      );
    };
  }

  async *#methods({ address: { user: username }, identityFiles }: Stop): AsyncGenerator<AnyAuthMethod, undefined> {
    yield* this.#fromFiles(username, this.#named);
    if (this.#agentSocket) yield { type: 'agent', username, agent: this.#agentSocket };
    yield* this.#fromFiles(username, identityFiles);
  }

  async *#fromFiles(username: string, files: string[]): AsyncGenerator<AnyAuthMethod> {
    for (const file of files) {
      const text = readIfThere(file);
      if (text === undefined) continue;
      const key = this.#keys.get(file) ?? (await this.#unlock(file, text));
      this.#keys.set(file, key);
      if (typeof key !== 'string') yield { type: 'publickey', username, key };
      else this.#operator.tell({ step: 'ssh', status: 'warn', detail: `${file} is passed over: ${key}.` });
    }
  }

  /** The key, or why it cannot be used. */
  async #unlock(file: string, text: string): Promise<ParsedKey | string> {
    let key = ssh2.utils.parseKey(text);
    for (let tries = 0; key instanceof Error && /passphrase/i.test(key.message); tries++) {
      if (tries === PASSPHRASE_TRIES) return 'the passphrase is wrong';
      const passphrase = await this.#operator.askSecret(`Passphrase for ${file}: `);
      if (!passphrase) return 'it needs a passphrase, so use a terminal or `ssh-add`';
      key = ssh2.utils.parseKey(text, passphrase);
    }
    if (key instanceof Error) return `${key.message}, so load it with \`ssh-add\``;
    return key?.isPrivateKey() ? key : 'it is not a private key';
  }
}

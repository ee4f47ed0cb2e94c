import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ApiConstructor,
  type ApiType,
  CoreV1Api,
  createConfiguration,
  KubeConfig,
  type RequestContext,
  ServerConfiguration,
  type V1Pod,
  type V1Status,
  Watch,
} from '@kubernetes/client-node';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { validate } from '../../../lib/model/validate.ts';
import { parseOrNothing } from '../../../lib/support/parse-json.ts';
import { type ClusterSettings, namespaceSchema } from './settings.ts';

const DEFAULT_NAMESPACE = 'edgetide';

export interface Account {
  config: KubeConfig;
  server: string;
  namespace: string;
  /** Loads a token or certificate that has been renewed in the kubeconfig. */
  reread(): void;
}

function readKubeconfig(config: KubeConfig, file: string): void {
  try {
    config.loadFromFile(file);
  } catch (error) {
    // The rest of a YAML error quotes the file, which holds credentials.
    const cause = error instanceof TypeError ? 'it is not a kubeconfig' : messageOf(error).split('\n')[0];
    throw new EdgetideError('invalid', `Cannot read the kubeconfig ${file}: ${cause}.`, 'Correct --kubeconfig.');
  }
}

/** This avoids the client's `loadFromDefault`, which takes KUBECONFIG, ~/.kube/config or else localhost:8080. */
export function loadAccount({ kubeconfig, namespace }: ClusterSettings): Account {
  const config = new KubeConfig();
  if (kubeconfig) readKubeconfig(config, kubeconfig);
  else if (process.env.KUBERNETES_SERVICE_HOST && process.env.KUBERNETES_SERVICE_PORT) config.loadFromCluster();
  else {
    const problem = 'The agent is not in a Pod, since KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set.';
    throw new EdgetideError('invalid', problem, 'Give --kubeconfig FILE in place of --in-cluster.');
  }
  const server = config.getCurrentCluster()?.server;
  if (!server || !config.getCurrentUser()) {
    const problem = `The kubeconfig ${kubeconfig} has no current context with a cluster and a user.`;
    throw new EdgetideError('invalid', problem, 'Set one with `kubectl config use-context`.');
  }
  const chosen = namespace ?? config.getContextObject(config.getCurrentContext())?.namespace ?? DEFAULT_NAMESPACE;
  const subject = { name: 'The context’s namespace', remedy: 'Name another with --namespace.' };
  const reread = (): void => {
    try {
      const fresh = loadAccount({ kubeconfig, namespace });
      // Another cluster's credentials must not be sent to this one.
      if (fresh.server === server) config.loadFromOptions(fresh.config);
    } catch {
      // The file may be half written. It is read again at the next refusal.
    }
  };
  return { config, server, namespace: validate(namespaceSchema, chosen.trim(), subject), reread };
}

const ANSWER_LIMIT_MS = 10_000;
const RETRY_PAUSES_MS = [100, 400, 1000, 2000];
// A watch that outlasts its time by this much is dead, however quiet the Pods are.
const WATCH_OVERTIME_MS = 5000;

export const RBAC_REMEDY = 'Apply deploy/kubernetes.yaml, and use its account and namespace.';

/** An error status from the API server. */
export class Refusal extends EdgetideError {
  readonly statusCode: number;

  constructor(status: number, words: string) {
    const problem = `Kubernetes refused: ${words.replace(/\.$/, '')}.`;
    super(status >= 500 || isBusy(status, words) ? 'unavailable' : 'invalid', problem, remedyFor(status, words));
    this.statusCode = status;
  }
}

/** The API server is shedding load, or two requests counted towards a quota at once. Either way it has done nothing. */
function isBusy(status: number, words: string): boolean {
  return status === 429 || (status === 409 && /resourcequotas/.test(words));
}

function remedyFor(status: number, words: string): string {
  if (status === 401) return 'Renew the account’s token or certificate in the kubeconfig.';
  if (isBusy(status, words)) return 'Check the API server’s load.';
  if (/violates PodSecurity/.test(words)) return 'Use a namespace that enforces the `baseline` standard.';
  if (/RuntimeClass/.test(words)) return 'Name one that `kubectl get runtimeclass` lists.';
  if (/must specify/.test(words)) return 'Give the build `resources`, or the namespace a LimitRange with defaults.';
  if (/quota/.test(words)) return 'Raise the namespace’s quota, or ask for less.';
  if (/ cannot \w+ resource |namespaces? .* not found|^Forbidden$/.test(words)) return RBAC_REMEDY;
  return status >= 500 ? 'Check the API server.' : 'Check the build against the namespace’s rules.';
}

function wordsIn(body: unknown): string | undefined {
  return Object(typeof body === 'string' ? parseOrNothing(body) : body).message;
}

/** Wraps the official client, to give each request a time limit and each failure a remedy. */
export class ApiServer {
  readonly account: Account;

  constructor(account: Account) {
    this.account = account;
  }

  core<Result>(request: (api: CoreV1Api, namespace: string) => Promise<Result>): Promise<Result> {
    return this.ask(CoreV1Api, request);
  }

  async ask<Api extends ApiType, Result>(
    Group: ApiConstructor<Api>,
    request: (api: Api, namespace: string) => Promise<Result>,
  ): Promise<Result> {
    const baseServer = new ServerConfiguration(this.account.server, {});
    const send = (config: KubeConfig): Promise<Result> =>
      request(new Group(createConfiguration({ baseServer, authMethods: { default: config } })), this.account.namespace);
    for (let tries = 0; ; tries++) {
      try {
        return await this.#exchange(ANSWER_LIMIT_MS, [], send);
      } catch (error) {
        const mayPass =
          error instanceof Refusal &&
          (isBusy(error.statusCode, error.problem) || (error.statusCode === 401 && tries === 0));
        if (!mayPass || tries === RETRY_PAUSES_MS.length) throw error;
        await sleep(RETRY_PAUSES_MS[tries]);
      }
    }
  }

  /** Resolves when the server ends the watch, after `timeoutSeconds`. An expired version is a 410. */
  watchPods(
    from: { labelSelector: string; resourceVersion: string; timeoutSeconds: number },
    onEvent: (type: string, pod: V1Pod) => void,
    stop: AbortSignal,
  ): Promise<void> {
    const path = `/api/v1/namespaces/${this.account.namespace}/pods`;
    const query = { ...from, allowWatchBookmarks: true };
    const follow = (config: KubeConfig, over: AbortSignal): Promise<void> =>
      new Promise((resolve, reject) => {
        const take = (type: string, object: V1Pod & V1Status): void => {
          if (type === 'ERROR') reject(new Refusal(object.code ?? 500, object.message ?? 'the watch failed'));
          else if (!over.aborted) onEvent(type, object);
        };
        new Watch(config)
          .watch(path, query, take, (error) => (error ? reject(error) : resolve()))
          .then((watch) => addAbortListener(over, () => watch.abort()), reject);
      });
    return this.#exchange(from.timeoutSeconds * 1000 + WATCH_OVERTIME_MS, [stop], follow);
  }

  /** Sets a time limit and closes the connection. The client opens one for each request, and does neither. */
  async #exchange<Result>(
    limitMs: number,
    stops: AbortSignal[],
    work: (config: KubeConfig, over: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const { config } = this.account;
    const ended = new AbortController();
    const timer = setTimeout(() => ended.abort(new Error(`no answer in ${limitMs / 1000} s`)), limitMs);
    const stopping = stops.map((stop) => addAbortListener(stop, () => ended.abort(stop.reason)));
    const over = ended.signal;
    const applySecurityAuthentication = async (request: RequestContext): Promise<void> => {
      await config.applySecurityAuthentication(request);
      request.setSignal(over);
      addAbortListener(over, () => void request.getDispatcher()?.destroy());
    };
    try {
      const scoped: KubeConfig = Object.assign(Object.create(config), { applySecurityAuthentication });
      const cutShort = new Promise<never>((_never, reject) => addAbortListener(over, () => reject(over.reason)));
      return await Promise.race([work(scoped, over), cutShort]);
    } catch (error) {
      const failure = this.#translate(error);
      if (failure instanceof Refusal && failure.statusCode === 401) this.account.reread();
      throw failure;
    } finally {
      clearTimeout(timer);
      for (const listener of stopping) listener[Symbol.dispose]();
      ended.abort();
    }
  }

  #translate(error: unknown): EdgetideError {
    if (error instanceof Refusal) return error;
    const { code, statusCode, body, cause } = error as Record<string, unknown>;
    const status = statusCode ?? (error instanceof DOMException ? undefined : code);
    if (status === 401) return new Refusal(status, 'it does not know this account');
    if (typeof status === 'number')
      return new Refusal(status, wordsIn(body) ?? (statusCode ? messageOf(error) : `status ${status}`));
    const problem = `Cannot reach Kubernetes at ${this.account.server}: ${messageOf(cause ?? error)}.`;
    const remedy = 'Check the API server, and the address and authority given for it.';
    return new EdgetideError('unavailable', problem, remedy);
  }
}

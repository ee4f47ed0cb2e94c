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
const ANSWER_LIMIT_MS = 10_000;
const RETRY_PAUSES_MS = [100, 400, 1000, 2000];
// A watch that outlasts its time by this much is dead, however quiet the Pods are.
const WATCH_OVERTIME_MS = 5000;

export const RBAC_REMEDY = 'Apply deploy/kubernetes.yaml, and use its account and namespace.';

/** This avoids the client's `loadFromDefault`, which takes KUBECONFIG, ~/.kube/config or else localhost:8080. */
function loadConfig(kubeconfig: string | undefined): KubeConfig {
  const config = new KubeConfig();
  if (!kubeconfig && !(process.env.KUBERNETES_SERVICE_HOST && process.env.KUBERNETES_SERVICE_PORT)) {
    const problem = 'The agent is not in a Pod, since KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set.';
    throw new EdgetideError('invalid', problem, 'Give --kubeconfig FILE in place of --in-cluster.');
  }
  if (!kubeconfig) config.loadFromCluster();
  try {
    if (kubeconfig) config.loadFromFile(kubeconfig);
  } catch (error) {
    // The rest of a YAML error quotes the file, which holds credentials.
    const cause = error instanceof TypeError ? 'it is not a kubeconfig' : messageOf(error).split('\n')[0];
    throw new EdgetideError('invalid', `Cannot read the kubeconfig ${kubeconfig}: ${cause}.`, 'Correct --kubeconfig.');
  }
  if (config.getCurrentCluster()?.server && config.getCurrentUser()) return config;
  const problem = `The kubeconfig ${kubeconfig} has no current context with a cluster and a user.`;
  throw new EdgetideError('invalid', problem, 'Set one with `kubectl config use-context`.');
}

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

/** Wraps the official client, to give each request a time limit and each failure a remedy. */
export class ApiServer {
  readonly config: KubeConfig;
  readonly url: string;
  readonly namespace: string;
  readonly #kubeconfig: string | undefined;

  constructor({ kubeconfig, namespace }: ClusterSettings) {
    this.config = loadConfig(kubeconfig);
    this.url = String(this.config.getCurrentCluster()?.server);
    const ofContext = this.config.getContextObject(this.config.getCurrentContext())?.namespace;
    const subject = { name: 'The context’s namespace', remedy: 'Name another with --namespace.' };
    this.namespace = validate(namespaceSchema, (namespace ?? ofContext ?? DEFAULT_NAMESPACE).trim(), subject);
    this.#kubeconfig = kubeconfig;
  }

  core<Result>(request: (api: CoreV1Api, namespace: string) => Promise<Result>): Promise<Result> {
    return this.ask(CoreV1Api, request);
  }

  async ask<Api extends ApiType, Result>(
    Group: ApiConstructor<Api>,
    request: (api: Api, namespace: string) => Promise<Result>,
  ): Promise<Result> {
    const baseServer = new ServerConfiguration(this.url, {});
    const send = (config: KubeConfig): Promise<Result> =>
      request(new Group(createConfiguration({ baseServer, authMethods: { default: config } })), this.namespace);
    for (let tries = 0; ; tries++) {
      try {
        return await this.#exchange(ANSWER_LIMIT_MS, [], send);
      } catch (error) {
        if (!(error instanceof Refusal) || tries === RETRY_PAUSES_MS.length) throw error;
        if (!isBusy(error.statusCode, error.problem) && !(error.statusCode === 401 && tries === 0)) throw error;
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
    const path = `/api/v1/namespaces/${this.namespace}/pods`;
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
    const { config } = this;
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
      if (failure instanceof Refusal && failure.statusCode === 401) this.#reloadCredentials();
      throw failure;
    } finally {
      clearTimeout(timer);
      for (const listener of stopping) listener[Symbol.dispose]();
      ended.abort();
    }
  }

  /** Loads a token or certificate that has been renewed in the kubeconfig. */
  #reloadCredentials(): void {
    try {
      const fresh = loadConfig(this.#kubeconfig);
      // Another cluster's credentials must not be sent to this one.
      if (fresh.getCurrentCluster()?.server === this.url) this.config.loadFromOptions(fresh);
    } catch {
      // The file may be half written. It is read again at the next refusal.
    }
  }

  #translate(error: unknown): EdgetideError {
    if (error instanceof Refusal) return error;
    const { code, statusCode, body, cause } = error as Record<string, unknown>;
    const status = statusCode ?? (error instanceof DOMException ? undefined : code);
    if (status === 401) return new Refusal(status, 'it does not know this account');
    const { message } = Object(typeof body === 'string' ? parseOrNothing(body) : body);
    const words = message ?? (statusCode ? messageOf(error) : `status ${status}`);
    if (typeof status === 'number') return new Refusal(status, words);
    const problem = `Cannot reach Kubernetes at ${this.url}: ${messageOf(cause ?? error)}.`;
    const remedy = 'Check the API server, and the address and authority given for it.';
    return new EdgetideError('unavailable', problem, remedy);
  }
}

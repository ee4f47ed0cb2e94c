// The driver makes bare Pods, because a Deployment would choose which Pod goes, and would replace Pods by itself.

import type { CoreV1Api, CoreV1Event, V1Pod } from '@kubernetes/client-node';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { ImageSource } from '../../../lib/model/instance.ts';
import type { Ability, Offer } from '../../../lib/model/offer.ts';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import type { Readings } from '../../connections/counter.ts';
import type { Consumption, Driver, DriverContext, Launch, MachineWatcher, Placed, StartOptions } from '../driver.ts';
import { AGENT_LABEL, idInOwnName, ownName, unless } from '../shared.ts';
import { type ApiServer, Refusal } from './api-server.ts';
import { CONTAINER, gracePeriodOf, manifestsOf, type Placing } from './manifests.ts';
import { nameOf, UnconfirmedCreates } from './pod-cache.ts';
import { endingOf, isUp, obstacleAmong, obstacleIn, pullMsIn, whyStillPending } from './pod-status.ts';
import { PodWatch } from './pod-watch.ts';
import type { ClusterSettings } from './settings.ts';
import { type Survey, surveyCluster } from './survey.ts';

const EVENTS_EVERY_MS = 2000;
// A kubelet tells nothing of a pull's progress, so only a limit on the whole of it is possible.
const PENDING_SECONDS = { pulling: 900, otherwise: 60 };
// A node that is down never confirms that a Pod has stopped.
const CONFIRM_SECONDS = 12;
const OUTAGE_WAIT_MS = 30_000;
const SURVEY_EVERY_MS = 60_000;

export interface FoundCluster {
  server: ApiServer;
  settings: ClusterSettings;
  version: string;
  survey: Survey;
}

/** Instances are Pods in one namespace, which the cluster places and gives their addresses. */
export class KubernetesDriver implements Driver, MachineWatcher {
  readonly runtime = 'kubernetes';
  readonly subnet = undefined;
  readonly gateway: string | undefined;
  readonly #server: ApiServer;
  readonly #version: string;
  readonly #context: DriverContext;
  readonly #placing: Placing;
  readonly #watch: PodWatch;
  readonly #unconfirmed = new UnconfirmedCreates();
  #survey: Survey;
  #surveyedAt = performance.now();
  #isSurveying = false;
  #reportedProblem: string | undefined;
  #hasWarnedUnmetered = false;

  constructor({ server, settings, version, survey }: FoundCluster, context: DriverContext) {
    const { agentId, warn } = context;
    this.gateway = settings.podResolver;
    this.#version = version;
    this.#server = server;
    this.#context = context;
    this.#survey = survey;
    this.#placing = { agentId, architecture: survey.capacity.architecture, runtimeClass: settings.runtimeClass };
    this.#watch = new PodWatch(server, `${AGENT_LABEL}=${agentId}`, warn);
  }

  offer(): Offer {
    const { architecture, cpus, memory, pods, nodes, ranges } = this.#survey.capacity;
    const lacks: Ability[] = this.#survey.unmetered ? ['pause', 'pull-ahead', 'usage'] : ['pause', 'pull-ahead'];
    return {
      name: this.runtime,
      version: this.#version,
      architecture,
      hardware: { cpus, memory },
      addresses: pods,
      lacks,
      cluster: { namespace: this.#server.namespace, runtimeClass: this.#placing.runtimeClass, nodes, ranges },
      problem: this.#watch.problem,
    };
  }

  watchMachine(): never {
    const problem = 'A cluster cannot be sampled, since its kubelets measure only every 10 s or so.';
    throw new EdgetideError('invalid', problem, 'Run the experiment on other hosts.');
  }

  async open(): Promise<this> {
    await this.#watch.start(() => this.#onWatchEvent());
    return this;
  }

  close(): void {
    this.#watch.close();
  }

  /** Only the scheduler knows which node will need the image, so it is pulled in `start`. */
  async pull(): Promise<ImageSource> {
    return 'local';
  }

  async start(launch: Launch, { access, signal }: StartOptions = {}): Promise<Placed> {
    const { pod, secret } = manifestsOf(launch, this.#placing, access);
    const name = nameOf(pod);
    // The Secret comes first, since a kubelet that finds it missing waits long before it looks again.
    if (secret) await this.#create(name, (api, namespace) => api.createNamespacedSecret({ namespace, body: secret }));
    const created = await this.#create(name, (api, namespace) => api.createNamespacedPod({ namespace, body: pod }));
    this.#watch.cache.created(created);
    return this.#untilStarted(created, signal);
  }

  exited(id: string, signal: AbortSignal): Promise<string> {
    return this.#watch.until(() => endingOf(this.#watch.cache.get(this.#nameOf(id))), signal);
  }

  async remove(id: string, stopSeconds: number = SERVICE_DEFAULTS.stopTimeout): Promise<void> {
    const name = this.#nameOf(id);
    const { cache } = this.#watch;
    // During an outage the removal would only fail, and be retried and logged each second.
    await this.#watch.within(OUTAGE_WAIT_MS, () => !this.#watch.problem || undefined);
    const isGone = (seconds: number): Promise<true | undefined> =>
      this.#watch.within((seconds + CONFIRM_SECONDS) * 1000, () => !cache.has(name) || undefined);
    const grace = gracePeriodOf(stopSeconds);
    await this.#deletePod(name, grace);
    if (!(await isGone(grace))) {
      await this.#deletePod(name, 0);
      const remedy = `Look for a finalizer with \`kubectl describe pod ${name}\`.`;
      if (!(await isGone(0))) throw new EdgetideError('unavailable', 'Its Pod was deleted, but has not gone.', remedy);
    }
    await this.#deleteSecret(name);
    cache.forgetDeleted(name);
    this.#unconfirmed.removed(name, performance.now());
  }

  async list(): Promise<{ id: string; running: boolean }[]> {
    return this.#watch.cache.pods().flatMap((pod) => {
      const id = idInOwnName(nameOf(pod), this.#placing.agentId);
      return id === undefined ? [] : { id, running: endingOf({ pod, isDeleted: false }) === undefined };
    });
  }

  async logs(id: string, tailLines: number): Promise<string> {
    const asked = { name: this.#nameOf(id), container: CONTAINER, tailLines };
    const log = this.#server.core((api, namespace) => api.readNamespacedPodLog({ namespace, ...asked }));
    // 400 is for a container that has not started.
    return (await unless([400, 404], log)) ?? '';
  }

  async consumption(id: string): Promise<Consumption | undefined> {
    const { kubelets, unmetered } = this.#survey;
    if (unmetered && !this.#hasWarnedUnmetered) this.#context.warn(unmetered.message);
    this.#hasWarnedUnmetered = true;
    const name = this.#nameOf(id);
    const entry = this.#watch.cache.get(name);
    const node = entry && !entry.isDeleted && !unmetered && entry.pod.status?.hostIP;
    return node ? kubelets.consumption(node, name) : undefined;
  }

  /** A Pod's sockets are on another machine. On a forwarded host, HAProxy counts its connections. */
  async traffic(): Promise<undefined> {
    return undefined;
  }

  async countConnections(): Promise<Readings> {
    return new Map();
  }

  async #create<Made>(name: string, request: (api: CoreV1Api, namespace: string) => Promise<Made>): Promise<Made> {
    try {
      return await this.#server.core(request);
    } catch (error) {
      // A new quota may be the cause of a refusal.
      if (error instanceof Refusal && error.statusCode < 500) void this.#resurvey();
      else this.#unconfirmed.add(name);
      throw error;
    }
  }

  async #untilStarted(created: V1Pod, signal: AbortSignal | undefined): Promise<Placed> {
    const name = nameOf(created);
    const { cache } = this.#watch;
    const outcome = (): Placed | EdgetideError | undefined => {
      const entry = cache.get(name);
      if (!entry || endingOf(entry)) return {};
      return isUp(entry.pod) ? { address: entry.pod.status?.podIP } : obstacleIn(entry.pod);
    };
    for (const began = performance.now(); ; ) {
      const found = await this.#watch.within(EVENTS_EVERY_MS, outcome, signal);
      if (found instanceof EdgetideError) throw found;
      const events = await this.#eventsOf(created);
      const pullMs = pullMsIn(events);
      if (found) return { ...found, pullMs };
      const obstacle = obstacleAmong(events);
      if (obstacle) throw obstacle;
      const limit = PENDING_SECONDS[pullMs === undefined ? 'otherwise' : 'pulling'];
      if (performance.now() - began < limit * 1000) continue;
      const cause = this.#watch.problem ? 'the API server is away' : whyStillPending(cache.get(name)?.pod, events);
      const problem = `Its Pod did not start in ${limit} s: ${cause}.`;
      throw new EdgetideError('unavailable', problem, 'Check the cluster with `kubectl get nodes,events`.');
    }
  }

  /** Events only explain, so a start goes on if they cannot be read. */
  async #eventsOf({ metadata }: V1Pod): Promise<CoreV1Event[]> {
    const fieldSelector = `involvedObject.uid=${metadata?.uid}`;
    const listed = this.#server.core((api, namespace) => api.listNamespacedEvent({ namespace, fieldSelector }));
    return (await listed.catch(() => undefined))?.items ?? [];
  }

  #deletePod(name: string, gracePeriodSeconds?: number): Promise<unknown> {
    const pod = { name, gracePeriodSeconds };
    const deletion = this.#server.core((api, namespace) => api.deleteNamespacedPod({ namespace, ...pod }));
    return unless([404], deletion);
  }

  #deleteSecret(name: string): Promise<unknown> {
    const deletion = this.#server.core((api, namespace) => api.deleteNamespacedSecret({ namespace, name }));
    return unless([404], deletion);
  }

  /** Runs at every event from the watch, and so at least every few seconds. */
  #onWatchEvent(): void {
    if (this.#watch.problem !== this.#reportedProblem) this.#context.onChanged?.();
    this.#reportedProblem = this.#watch.problem;
    if (this.#watch.problem) return;
    const now = performance.now();
    if (now - this.#surveyedAt >= SURVEY_EVERY_MS) void this.#resurvey();
    for (const name of this.#unconfirmed.takeDue((each) => this.#watch.cache.has(each), now)) {
      Promise.all([this.#deletePod(name), this.#deleteSecret(name)]).catch(() => {
        this.#unconfirmed.add(name);
        this.#unconfirmed.removed(name, now);
      });
    }
  }

  /** If the survey fails, the last one stays in use. */
  async #resurvey(): Promise<void> {
    if (this.#isSurveying) return;
    this.#isSurveying = true;
    this.#survey = await surveyCluster(this.#server, this.#survey).catch(() => this.#survey);
    this.#surveyedAt = performance.now();
    this.#isSurveying = false;
    this.#context.onChanged?.();
  }

  #nameOf(id: string): string {
    return ownName(id, this.#placing.agentId);
  }
}

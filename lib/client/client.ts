import type { Applied, History, Status } from '../model/api-wire.ts';
import { API } from '../model/api-wire.ts';
import type { CertificateStatus } from '../model/certificate.ts';
import { ORDER_LIMIT_MS } from '../model/certificate.ts';
import type { Decision } from '../model/decision.ts';
import type { DeletedService } from '../model/deleted-service.ts';
import type { EndpointId } from '../model/endpoints.ts';
import { ENDPOINTS, pathOf } from '../model/endpoints.ts';
import { errorFromResponse } from '../model/error-wire.ts';
import { codeOf, EdgetideError, messageOf } from '../model/errors.ts';
import type { Held, HoldRequest } from '../model/hold.ts';
import type { Host, HostAccess } from '../model/host.ts';
import type { Evicted, HostSamples, SamplesRequest, Shaped, ShapingRequest } from '../model/host-controls.ts';
import type { LabelChanges, Labels } from '../model/host-labels.ts';
import type { RegistryAccess } from '../model/image.ts';
import type { RepositoryImages } from '../model/image-list.ts';
import type { NameServerList } from '../model/name-servers.ts';
import type { ProblemList } from '../model/problem.ts';
import type { ProfileList } from '../model/profile.ts';
import type { WantedImage } from '../model/pull-ahead.ts';
import type { RecordFilter, RecordList, RecordRequest, RecordsAdded, StaticRecord } from '../model/record.ts';
import type { ResponseSeries } from '../model/response-series.ts';
import type { Revisions } from '../model/revision.ts';
import type { Swapped } from '../model/rollout.ts';
import type { SecretInfo, SecretSet } from '../model/secret.ts';
import type { Seed, Seeded } from '../model/seed.ts';
import type { ChartSeries } from '../model/series.ts';
import type { Service } from '../model/service.ts';
import type { Site, SiteStatus } from '../model/site.ts';
import type { Timeline } from '../model/timeline.ts';
import type { MoveRequest, VolumeInfo } from '../model/volume.ts';
import { requestText } from '../support/http-request.ts';
import { KeptConnections } from '../support/kept-connections.ts';
import type { Trust } from './trust.ts';
import { checkPrivacy, distrust, tlsOptions } from './trust.ts';

const ANSWER_LIMIT_MS = 30_000;

/** In Unix milliseconds. `to` is now if left out. */
type AskedRange = { from: number; to?: number; site?: string };

export interface Patience {
  limitMs?: number;
  signal?: AbortSignal;
}

function queryOf(fields: object): string {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join('&');
}

/** The orchestrator's HTTP API. Every failure is an `EdgetideError`. */
export class Client {
  readonly #base: string;
  readonly #token: string | undefined;
  readonly #trust: Trust;
  #kept: KeptConnections | undefined;

  /** `url` is that of Node-RED's editor, with any path prefix. */
  constructor(url: string, token?: string, trust: Trust = {}) {
    const parsed = URL.parse(url);
    if (!parsed || !['http:', 'https:'].includes(parsed.protocol)) {
      throw new EdgetideError(
        'invalid',
        `"${url}" is not an http or https URL.`,
        'Give one such as http://127.0.0.1:1880.',
      );
    }
    this.#base = parsed.origin + parsed.pathname.replace(/\/+$/, '');
    if (token && !/^[!-~]+$/.test(token)) {
      throw new EdgetideError('invalid', 'The token holds a space or an unprintable character.', 'Copy it again.');
    }
    if (token) checkPrivacy(parsed, trust);
    this.#token = token;
    this.#trust = trust;
  }

  /** The orchestrator's name or address. */
  get hostname(): string {
    return new URL(this.#base).hostname.replace(/^\[|\]$/g, '');
  }

  get url(): string {
    return this.#base;
  }

  /** For a caller that asks all the time, and whose requests are safe to repeat. It must then call `close`. */
  keepConnections(): void {
    this.#kept ??= new KeptConnections(new URL(this.#base));
  }

  close(): void {
    this.#kept?.close();
  }

  status(): Promise<Status> {
    return this.#call('getStatus');
  }

  async hosts(): Promise<Status['hosts']> {
    return (await this.#call<Status>('getStatus', { query: { hostsOnly: true } })).hosts;
  }

  services(): Promise<{ services: Service[] }> {
    return this.#call('listServices');
  }

  deletedServices(): Promise<{ services: DeletedService[] }> {
    return this.#call('listDeletedServices');
  }

  service(name: string): Promise<Service> {
    return this.#call('getService', { name });
  }

  apply(service: Service): Promise<Applied> {
    return this.#call('applyService', { name: service.name, body: service });
  }

  deleteService(name: string): Promise<{ deleted: string }> {
    return this.#call('deleteService', { name });
  }

  scale(name: string, count: number, site?: string): Promise<Decision> {
    return this.#call('scaleService', { name, body: { count, site } });
  }

  hold(name: string, request: HoldRequest): Promise<Held> {
    return this.#call('holdService', { name, body: request });
  }

  resume(name: string): Promise<Held> {
    return this.#call('resumeService', { name });
  }

  /** Resolves once the rollout has begun. `status` has its progress. */
  swap(name: string, build: string): Promise<Swapped> {
    return this.#call('swapService', { name, body: { build } });
  }

  revisions(name: string): Promise<Revisions> {
    return this.#call('getRevisions', { name });
  }

  restore(name: string): Promise<Applied> {
    return this.#call('restoreService', { name });
  }

  volumes(): Promise<{ volumes: VolumeInfo[] }> {
    return this.#call('listVolumes');
  }

  /** Resolves once the move has begun. `status` has its progress. */
  moveService(name: string, request: MoveRequest): Promise<{ service: string; host: string }> {
    return this.#call('moveService', { name, body: request });
  }

  deleteVolumes(name: string): Promise<Record<'deleted' | 'forgotten', Pick<VolumeInfo, 'source' | 'host'>[]>> {
    return this.#call('deleteVolumes', { name });
  }

  history(name: string, limit: number, site?: string): Promise<History> {
    return this.#call('getHistory', { name, query: { limit, site } });
  }

  /** With `all`, also the decisions that left the count as it was. */
  timeline(name: string, query: AskedRange & { all?: boolean }): Promise<Timeline> {
    return this.#call('getTimeline', { name, query });
  }

  series(name: string, query: AskedRange & { points?: number }): Promise<ChartSeries> {
    return this.#call('getSeries', { name, query });
  }

  responses(name: string, query: AskedRange & { points?: number }): Promise<ResponseSeries> {
    return this.#call('getResponses', { name, query });
  }

  seed(name: string, seed: Seed): Promise<Seeded> {
    return this.#call('seedHistory', { name, body: seed });
  }

  logs(instance: string, lines: number): Promise<{ log: string }> {
    return this.#call('getLogs', { name: instance, query: { lines } });
  }

  addHost(access: HostAccess, force = false): Promise<Host> {
    return this.#call('addHost', { query: { force }, body: access });
  }

  tunnelKey(): Promise<{ publicKey: string }> {
    return this.#call('makeTunnelKey');
  }

  /** Lets a restored store remove the instances that it did not know. */
  confirmRestore(): Promise<{ instances: string[] }> {
    return this.#call('confirmRestore');
  }

  drainHost(name: string, draining = true, stopStateful = false): Promise<{ name: string; draining: boolean }> {
    return this.#call(draining ? 'drainHost' : 'undrainHost', { name, query: { stopStateful } });
  }

  labelHost(name: string, labels: LabelChanges): Promise<{ name: string; labels: Labels }> {
    return this.#call('labelHost', { name, body: { labels } });
  }

  removeHost(name: string, force = false, stopStateful = false): Promise<{ name: string; leaving: boolean }> {
    return this.#call('removeHost', { name, query: { force, stopStateful } });
  }

  profiles(service?: string): Promise<ProfileList> {
    return this.#call('listProfiles', { query: { service } });
  }

  /** Starts or renews a lease of 30 s, during which the agent samples by itself. Times are on the agent's clock. */
  hostSamples(host: string, request: SamplesRequest): Promise<HostSamples> {
    return this.#call('sampleHost', { name: host, body: request });
  }

  /** Each image is a pinned reference, as in `Applied.images`. */
  evictImages(host: string, images: readonly WantedImage[]): Promise<Evicted> {
    return this.#call('evictImages', { name: host, body: { images } });
  }

  /** Replaces the host's limits, or renews them. */
  shapeLinks(host: string, request: ShapingRequest): Promise<Shaped> {
    return this.#call('shapeLinks', { name: host, body: request });
  }

  unshapeLinks(host: string): Promise<Shaped> {
    return this.#call('unshapeLinks', { name: host });
  }

  moveHost(name: string, site: string): Promise<{ name: string; site: string }> {
    return this.#call('moveHost', { name, body: { site } });
  }

  sites(): Promise<{ sites: SiteStatus[] }> {
    return this.#call('listSites');
  }

  setSite(name: string, site: Partial<Omit<Site, 'name'>>): Promise<Site & { warnings: string[] }> {
    return this.#call('setSite', { name, body: site });
  }

  deleteSite(name: string): Promise<{ deleted: string }> {
    return this.#call('deleteSite', { name });
  }

  images(): Promise<RepositoryImages> {
    return this.#call('listImages');
  }

  putRegistry(host: string, access: RegistryAccess): Promise<{ registry: string }> {
    return this.#call('putRegistry', { name: host, body: access });
  }

  deleteRegistry(host: string): Promise<{ deleted: string }> {
    return this.#call('deleteRegistry', { name: host });
  }

  secrets(): Promise<{ secrets: SecretInfo[] }> {
    return this.#call('listSecrets');
  }

  setSecret(name: string, value: Buffer): Promise<SecretSet> {
    return this.#call('setSecret', { name, body: { base64: value.toString('base64') } });
  }

  deleteSecret(name: string): Promise<{ deleted: string }> {
    return this.#call('deleteSecret', { name });
  }

  problems(): Promise<ProblemList> {
    return this.#call('listProblems');
  }

  certificates(): Promise<{ certificates: CertificateStatus[] }> {
    return this.#call('listCertificates');
  }

  records(): Promise<RecordList> {
    return this.#call('listRecords');
  }

  addRecord(record: RecordRequest): Promise<RecordsAdded> {
    return this.#call('addRecord', { body: record });
  }

  importRecords(zoneFileText: string): Promise<RecordsAdded> {
    return this.#call('importRecords', { body: { text: zoneFileText } });
  }

  deleteRecords({ name, type, value }: RecordFilter): Promise<{ removed: StaticRecord[] }> {
    return this.#call('deleteRecords', { name, query: { type, value } });
  }

  /** Resolves once the authority has issued it. */
  renewCertificate(service: string): Promise<CertificateStatus> {
    return this.#call('renewCertificate', { name: service, limitMs: ORDER_LIMIT_MS + ANSWER_LIMIT_MS });
  }

  nameServers(patience?: Patience): Promise<NameServerList> {
    return this.#call('listNameServers', patience);
  }

  forgetNameServer(name: string): Promise<{ deleted: string }> {
    return this.#call('forgetNameServer', { name });
  }

  /** A name server's own calls, whose messages are in dns-lb/follow/wire.ts. */
  asNameServer(call: 'sync' | 'lookups', message: object, patience: Patience): Promise<unknown> {
    return this.#call(call === 'sync' ? 'syncNameServer' : 'reportLookups', { body: message, ...patience });
  }

  #call<Answer>(
    id: EndpointId,
    { name, query, body, ...patience }: Patience & { name?: string; query?: object; body?: unknown } = {},
  ): Promise<Answer> {
    const url = new URL(`${this.#base}${API}${pathOf(id, name)}${query ? `?${queryOf(query)}` : ''}`);
    return this.send(ENDPOINTS[id][0].toUpperCase(), url, body, patience) as Promise<Answer>;
  }

  protected async send(method: string, url: URL, body: unknown, patience: Patience = {}): Promise<unknown> {
    const timeUp = AbortSignal.timeout(patience.limitMs ?? ANSWER_LIMIT_MS);
    // Any body may hold a secret: a password, a host's token, a service's env.
    if (body !== undefined) checkPrivacy(url, this.#trust);
    const request = {
      ...tlsOptions(this.#trust),
      method,
      body,
      token: this.#token,
      kept: this.#kept,
      signal: patience.signal ? AbortSignal.any([patience.signal, timeUp]) : timeUp,
    };
    const { status, text } = await requestText(url, request).catch((error: unknown) => {
      const cause = timeUp.aborted ? 'no answer in time' : (codeOf(error) ?? messageOf(error));
      const remedy = 'Start one with `edgetide start`, or give its address with --url.';
      throw (
        distrust(error, this.#base) ??
        new EdgetideError('unavailable', `No orchestrator answers at ${this.#base} (${cause}).`, remedy)
      );
    });
    if (status < 300 && text.startsWith('{')) return JSON.parse(text);
    throw errorFromResponse(text) ?? this.#foreignAnswer(status);
  }

  #foreignAnswer(status: number): EdgetideError {
    if (status === 401 || status === 403) {
      const problem = `The orchestrator ${this.#token ? 'does not allow this with that token' : 'needs a login'}.`;
      const remedy =
        'Set EDGETIDE_TOKEN to a token with enough permission; docs/guides/operations.md shows how to get one.';
      return new EdgetideError('unauthorized', problem, remedy);
    }
    const problem = `The server at ${this.#base} answered ${status}, and not as Edgetide does.`;
    return new EdgetideError('unavailable', problem, 'Check --url, including any path prefix.');
  }
}

import { Resolver } from 'node:dns/promises';
import { closeSync, openSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { devNull } from 'node:os';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';

export interface Destination {
  nameServer: { address: string; port: number };
  name: string;
  port: number;
  path: string;
}

export interface VisitOptions {
  destination: Destination;
  /** Ask for only this many bytes, from the start. */
  range?: number;
  /** The limit for the lookup and the download together. */
  timeoutMs: number;
}

/** Durations are in milliseconds, as Valsamas et al. define them. A failed visit has at most the lookup's duration. */
export interface Visit {
  lookup?: number;
  /** From the end of the lookup to the first byte, connecting included. */
  response?: number;
  /** From the first byte to the last. */
  download?: number;
  total?: number;
  /** The size of the body. */
  bytes: number;
  /** In MB/s. A reply that came in one piece has none. */
  throughput?: number;
  address?: string;
  /** The step, then the cause: "lookup: ENODATA". */
  error?: string;
}

const LOOKUP_LIMIT_MS = 5000;

/** Acts as one client: a lookup, then a download. It never retries, so every failure shows and a lookup counts once. */
export async function visit(options: VisitOptions, cancel: AbortSignal): Promise<Visit> {
  const visited: Visit = { bytes: 0 };
  const stop = new AbortController();
  const onCancel = (): void => stop.abort('cancelled');
  const timer = setTimeout(() => stop.abort(`timed out after ${options.timeoutMs} ms`), options.timeoutMs);
  cancel.addEventListener('abort', onCancel);
  try {
    cancel.throwIfAborted();
    Object.assign(visited, await lookUp(options.destination, stop.signal));
    await download(options, visited, stop.signal);
  } catch (error) {
    const cause = stop.signal.reason ?? codeOf(error) ?? messageOf(error);
    visited.error = `${visited.address ? 'download' : 'lookup'}: ${cause}`;
  } finally {
    clearTimeout(timer);
    cancel.removeEventListener('abort', onCancel);
  }
  return visited;
}

async function lookUp({ nameServer, name }: Destination, stop: AbortSignal): Promise<Partial<Visit>> {
  // With no descriptor left, the resolver would blame the server. This throws the true cause.
  closeSync(openSync(devNull, 'r'));
  const resolver = new Resolver({ timeout: LOOKUP_LIMIT_MS, tries: 1 });
  resolver.setServers([hostAndPort(nameServer.address, nameServer.port)]);
  stop.addEventListener('abort', () => resolver.cancel());
  const began = performance.now();
  const [address] = await resolver.resolve4(name);
  return { lookup: performance.now() - began, address };
}

function download(
  { destination: { port, path }, range }: VisitOptions,
  visited: Visit,
  signal: AbortSignal,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const began = performance.now();
    let first = 0;
    let last = 0;
    const headers = range === undefined ? {} : { range: `bytes=0-${range - 1}` };
    const request = get({ host: visited.address, port, path, headers, signal, agent: false }).on('error', reject);
    const fail = (cause: string): void => {
      reject(new Error(cause));
      request.destroy();
    };
    request.on('socket', (socket) => {
      socket.prependListener('data', () => {
        last = performance.now();
        first ||= last;
      });
    });
    // Without this listener, an upgrade would close the connection with no error.
    request.on('upgrade', (_, socket) => {
      socket.destroy();
      fail('status 101');
    });
    request.on('response', (reply) => {
      reply.on('error', () => fail(`the body was cut short after ${visited.bytes} bytes`));
      const fault = faultOf(reply, range);
      if (fault) return fail(fault);
      reply.on('data', (chunk: Buffer) => {
        visited.bytes += chunk.length;
      });
      reply.on('end', () => {
        if (range !== undefined && visited.bytes !== range)
          return fail(`got ${visited.bytes} bytes of a range of ${range}`);
        Object.assign(visited, { response: first - began, download: last - first, total: last - began });
        if (last > first) visited.throughput = visited.bytes / 1000 / (last - first);
        resolve();
      });
    });
  });
}

function faultOf({ statusCode = 0, headers }: IncomingMessage, range: number | undefined): string | undefined {
  if (statusCode < 200 || statusCode > 299) return `status ${statusCode}`;
  // A server may answer 200 to a range that covers everything.
  const isIgnored = range !== undefined && statusCode !== 206 && Number(headers['content-length']) !== range;
  return isIgnored ? 'the server ignored the Range header' : undefined;
}

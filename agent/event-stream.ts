import type { ServerResponse } from 'node:http';
import { type AgentEvent, type AgentState, HEARTBEAT_MS } from '../lib/model/agent-wire.ts';
import type { Caller } from '../lib/model/ownership.ts';
import type { Reader } from './fence.ts';
import type { Instances } from './instances.ts';
import { Meter } from './meter.ts';

const FIGURES_EVERY_MS = 2000;
// A reader this far behind is cut off, and catches up from a snapshot when it returns.
const LARGEST_BACKLOG_BYTES = 4 * 2 ** 20;

/** Writes a snapshot and then every event as lines of JSON, until the reader leaves. A changed host is a new snapshot. */
export async function streamEvents(
  response: ServerResponse,
  state: () => AgentState,
  instances: Instances,
  caller: Caller,
): Promise<void> {
  const { fence } = instances;
  if (fence.isContested(caller)) await fence.callRoll(caller);
  if (response.destroyed) return;
  const send = (event: AgentEvent): void => {
    if (event.type === 'lookup' && !fence.getsLookups(reader)) return;
    if (response.writableLength > LARGEST_BACKLOG_BYTES) response.destroy();
    else response.write(`${JSON.stringify(event)}\n`);
  };
  const reader: Reader = {
    ...caller,
    callRoll: () => send({ type: 'heartbeat', epoch: fence.epoch, rollCall: true }),
    disconnect: () => response.destroy(),
  };
  // Ahead of the snapshot, so that nothing from an earlier leader can land after it.
  const rival = !fence.admit(reader) || undefined;
  response.writeHead(200, { 'content-type': 'application/x-ndjson' });
  const sendSnapshot = (): void => send({ type: 'snapshot', ...state() });
  send({ type: 'snapshot', ...state(), rival });
  instances.on('event', send).on('hostChanged', sendSnapshot);

  const meter = new Meter(state().host.runtimes.some(({ cluster }) => cluster) ? 'instances' : 'machine');
  const measure = async (): Promise<void> => {
    const figures = await meter.read(instances.supervisors);
    if (response.destroyed) return;
    send({ type: 'figures', ...figures });
    figuresTimer.refresh();
  };
  const figuresTimer = setTimeout(measure, FIGURES_EVERY_MS);
  const beat = (): void => send({ type: 'heartbeat', epoch: fence.epoch, unledMs: fence.unledMs || undefined });
  const heartbeat = setInterval(beat, HEARTBEAT_MS);
  fence.on('moved', beat);
  response.on('close', () => {
    fence.leave(reader);
    fence.off('moved', beat);
    instances.off('event', send).off('hostChanged', sendSnapshot);
    clearTimeout(figuresTimer);
    clearInterval(heartbeat);
  });
}

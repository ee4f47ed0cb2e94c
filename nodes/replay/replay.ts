import type { NodeAPI } from 'node-red';
import type { ReplayRun } from '../../lib/model/comparison.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { plural } from '../../lib/model/units.ts';
import { serveButton } from '../common/button.ts';
import { type Behaviour, type Context, defineNode } from '../common/define-node.ts';
import { NUMBERS } from '../common/form-rules.ts';
import { formNumber } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';
import { play } from './play.ts';
import { describeSource, readSource, type Source } from './source.ts';

const TYPE = 'edgetide-replay';
const IDLE = 'ready to replay';
const PROGRESS_MS = 250;

function replay({ RED, id, form, fleet, send, show, fail }: Context): Behaviour {
  const pauseMs = Math.floor(1000 / formNumber(form.speed, NUMBERS.speed, 'The speed'));
  const patienceSeconds = formNumber(form.patience, NUMBERS.patience, 'The patience');
  let running: AbortController | undefined;
  let latest: ReplayRun | undefined;
  let closed = false;

  async function run(source: Source, signal: AbortSignal): Promise<void> {
    const { topic, trace, rows, gaps, notes } = source;
    const progress: ReplayRun = { mark: '', trace, sent: 0, intervals: rows.length, notes };
    latest = progress;
    let shownAt = Number.NEGATIVE_INFINITY;
    const sendRow = (row: Message, sent: number): void => {
      Object.assign(progress, { mark: row.replay, sent });
      send([row, null]);
      if (performance.now() - shownAt < PROGRESS_MS) return;
      shownAt = performance.now();
      show('blue', `${Math.floor((100 * sent) / rows.length)}%, ${sent} of ${rows.length}`);
    };
    const { mark, outcome, sent, error } = await play(RED, source, { pauseMs, patienceSeconds, signal, send: sendRow });
    if (closed) return;
    Object.assign(progress, { outcome }, outcome === 'failed' && { problem: messageOf(error) });
    const skipped = gaps > 0 ? `, ${plural(gaps, 'gap')}` : '';
    if (outcome === 'finished') show('green', `finished: ${plural(sent, 'interval')}${skipped}`);
    else show('grey', `stopped at ${sent} of ${rows.length}`);
    send([null, { topic, replay: mark, payload: { outcome, sent, intervals: rows.length, gaps, notes } }]);
    if (outcome === 'failed') throw error;
  }

  /** Resolves when the source has been read. */
  async function begin(read: () => Promise<Source>): Promise<{ ended: Promise<void> }> {
    if (running) {
      const remedy = 'Wait for its end, or send "stop" in msg.payload.';
      throw new EdgetideError('conflict', 'A replay is already running.', remedy);
    }
    running = new AbortController();
    const { signal } = running;
    const release = (): void => {
      running = undefined;
    };
    show('blue', 'reading');
    try {
      return { ended: run(await read(), signal).finally(release) };
    } catch (error) {
      release();
      show('grey', IDLE);
      throw error;
    }
  }

  fleet.comparisons.replayers.set(id, {
    view: () => ({ id, name: String(form.name || 'replay'), ...describeSource(form), run: latest }),
    async start({ service, trace }): Promise<void> {
      const upload = trace && { ...trace, content: Buffer.from(trace.content, 'base64') };
      (await begin(() => readSource(form, { service }, fleet, upload))).ended.catch(fail);
    },
    stop: () => running?.abort(),
  });

  return {
    idle: IDLE,
    async onInput(message): Promise<undefined> {
      if (message.payload === 'stop' || (message.payload === 'toggle' && running)) return void running?.abort();
      try {
        await (await begin(() => readSource(form, message, fleet))).ended;
      } catch (error) {
        if (!closed) throw error;
      }
    },
    onClose(): void {
      closed = true;
      running?.abort();
      fleet.comparisons.replayers.delete(id);
    },
  };
}

export default function register(RED: NodeAPI): void {
  defineNode(RED, TYPE, replay);
  serveButton(RED, 'replay', 'toggle');
}

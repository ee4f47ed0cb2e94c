import type { NodeAPI } from 'node-red';
import { errorResponse } from '../../model/error-wire.ts';
import { EdgetideError } from '../../model/errors.ts';
import { plural } from '../../model/units.ts';
import { type Behaviour, type Context, defineNode, type Message } from '../common/define-node.ts';
import { RANGES, within } from '../common/ranges.ts';
import { formNumber } from '../common/settings.ts';
import { permitOf } from '../fleet/guards.ts';
import { play } from './play.ts';
import { readSource } from './source.ts';

const TYPE = 'edgetide-replay';
const PROGRESS_MS = 250;

function replay(RED: NodeAPI, { form, fleet, send, show }: Context): Behaviour {
  const pauseMs = Math.floor(1000 / formNumber(form.speed, RANGES.speed.most, within(RANGES.speed), 'The speed'));
  const patienceSeconds = formNumber(form.patience, 30, within(RANGES.patience), 'The patience');
  let running: AbortController | undefined;
  let closed = false;

  async function run(message: Message, signal: AbortSignal): Promise<void> {
    show('blue', 'reading');
    const source = await readSource(form, message, fleet);
    const { subject, rows, gaps, notes } = source;
    let shownAt = Number.NEGATIVE_INFINITY;
    const sendRow = (row: Message, sent: number): void => {
      send([row, null]);
      if (performance.now() - shownAt < PROGRESS_MS) return;
      shownAt = performance.now();
      show('blue', `${Math.floor((100 * sent) / rows.length)}%, ${sent} of ${rows.length}`);
    };
    const { mark, outcome, sent, error } = await play(RED, source, { pauseMs, patienceSeconds, signal, send: sendRow });
    if (closed) return;
    const skipped = gaps > 0 ? `, ${plural(gaps, 'gap')}` : '';
    if (outcome === 'finished') show('green', `finished: ${plural(sent, 'interval')}${skipped}`);
    else show('grey', `stopped at ${sent} of ${rows.length}`);
    send([null, { topic: subject, replay: mark, payload: { outcome, sent, intervals: rows.length, gaps, notes } }]);
    if (outcome === 'failed') throw error;
  }

  return {
    idle: 'ready to replay',
    async onInput(message): Promise<undefined> {
      if (message.payload === 'stop' || (message.payload === 'toggle' && running)) return void running?.abort();
      if (running) {
        const remedy = 'Wait for its end, or send "stop" in msg.payload.';
        throw new EdgetideError('conflict', 'A replay is already running.', remedy);
      }
      running = new AbortController();
      try {
        await run(message, running.signal);
      } catch (error) {
        if (!closed) throw error;
      } finally {
        running = undefined;
      }
    },
    onClose(): void {
      closed = true;
      running?.abort();
    },
  };
}

export default function register(RED: NodeAPI): void {
  defineNode(RED, TYPE, (context) => replay(RED, context));
  // The node's button. It takes the permission of an inject node's, which could start a replay too.
  RED.httpAdmin.post('/edgetide/replay/:id', permitOf(RED)('inject.write'), (request, response) => {
    const node = RED.nodes.getNode(String(request.params.id));
    if (node?.type === TYPE) {
      node.receive({ payload: 'toggle' });
      response.sendStatus(204);
    } else {
      const missing = new EdgetideError('not-found', 'That replay node is not running.', 'Enable it, and deploy.');
      response.status(404).json(errorResponse(missing).body);
    }
  });
}

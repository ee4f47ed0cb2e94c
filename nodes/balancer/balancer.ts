import { COUNTINGS } from '../../lib/model/demand.ts';
import { messageOf } from '../../lib/model/errors.ts';
import { topicOf } from '../../lib/model/events.ts';
import { formatNumber } from '../../lib/model/units.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { nodeModule } from '../common/define-node.ts';
import { defaultsOf, dnsSettingsOf, filled, formChoice } from '../common/settings.ts';

const RETRY_MS = 2000;

function balancer({ RED, id, form, fleet, send, show, fail }: Context): Behaviour {
  const settings = dnsSettingsOf(form, defaultsOf(RED));
  const counting = formChoice(filled(form.count) ?? 'larger', COUNTINGS, 'What to count');
  let state: 'binding' | 'listening' | 'closed' = 'binding';
  let retry: NodeJS.Timeout | undefined;

  // Whatever holds the port may let go, so binding is retried. An error that stays the same is reported once.
  function bind(lastError?: string): void {
    fleet.listen(id, settings, counting, form.bursts !== false).then(
      (port) => {
        if (state === 'closed') return;
        state = 'listening';
        show('green', `${settings.zone} on port ${port}`);
      },
      (error: unknown) => {
        if (state === 'closed') return;
        if (messageOf(error) !== lastError) fail(error);
        retry = setTimeout(bind, RETRY_MS, messageOf(error));
      },
    );
  }
  bind();

  return {
    idle: `opening port ${settings.port}`,
    onEvent(event): void {
      if (state !== 'listening') return;
      if (event.type === 'gap' && event.stale) show('yellow', `stale: ${event.reason}`);
      if (event.type === 'burst') show('yellow', `${topicOf(event)} burst of ${formatNumber(event.demand)}`);
      if (event.type === 'wake') show('blue', `${topicOf(event)} wakes`);
      if (event.type !== 'sample') return;
      const { service, site, demand, time, interval } = event;
      const topic = topicOf(event);
      const { all: lookups, unbacked } = fleet.view.lookups(topic);
      show('green', `${topic} ${formatNumber(demand)}${lookups === demand ? '' : ` (${lookups} lookups)`}`, topic);

      send({
        topic,
        service,
        site,
        payload: demand,
        demand,
        time,
        interval,
        ...(unbacked > 0 && { unbacked }),
      });
    },
    onClose(): void {
      state = 'closed';
      clearTimeout(retry);
    },
  };
}

export default nodeModule('edgetide-balancer', balancer);

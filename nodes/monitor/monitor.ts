import type { NodeAPI } from 'node-red';
import type { FleetEvent } from '../../lib/model/events.ts';
import { type Behaviour, type Context, defineNode } from '../common/define-node.ts';
import { filled } from '../common/settings.ts';
import { figuresOf } from './figures.ts';

function monitor({ form, fleet, send, show }: Context): Behaviour {
  const only = filled(form.service);
  const isWatched = (subject: object): boolean => !only || !('service' in subject) || subject.service === only;
  // The leader runs this flow too, and an alert should go out once.
  const isLeadersNews = ({ type }: FleetEvent): boolean =>
    fleet.leadership.role === 'standby' && type !== 'leadership' && type !== 'fault';

  function showHosts(): void {
    const hosts = fleet.view.hosts();
    const up = hosts.filter(({ state }) => state === 'up').length;
    show(up > 0 && up === hosts.length ? 'green' : 'yellow', `${up} of ${hosts.length} hosts up`);
  }
  showHosts();

  return {
    onEvent(event): void {
      if (event.type === 'host') showHosts();
      if (!isWatched(event)) return;
      const time = Date.now();
      for (const figure of figuresOf(event, fleet, time).filter(isWatched)) send([figure, null]);
      // A copy, since a flow may change what it is sent.
      if (event.type !== 'figures' && !isLeadersNews(event))
        send([null, { topic: event.type, payload: structuredClone(event), time }]);
    },
  };
}

export default function register(RED: NodeAPI): void {
  defineNode(RED, 'edgetide-monitor', monitor);
}

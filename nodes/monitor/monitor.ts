import type { Fleet } from '../../fleet/index.ts';
import { DEFAULT_SITE, type FleetEvent, topicOf } from '../../lib/model/events.ts';
import type { Usage } from '../../lib/model/host.ts';
import { intervalStart } from '../../lib/model/interval.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { nodeModule } from '../common/define-node.ts';
import { filled } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';

type Measured =
  { service: string; site?: string } | { host: string } | { host: string; service: string; instance: string };

function point(measured: Measured, metric: string, payload: number, time: number): Message {
  const name =
    'instance' in measured
      ? measured.instance
      : 'host' in measured
        ? measured.host
        : topicOf({ site: DEFAULT_SITE, ...measured });
  return { topic: `${name} ${metric}`, payload, time, metric, ...measured };
}

function usagePoints(measured: Measured, usage: Usage, time: number): Message[] {
  return Object.entries(usage).map(([metric, value]) => point(measured, metric, value, time));
}

/** Returns the chartable numbers in an event. A forecast has the time of the demand that it predicts. */
function figuresOf(event: FleetEvent, fleet: Fleet, now: number): Message[] {
  if (event.type === 'figures') {
    const { host, figures } = event;
    const ofInstances = Object.entries(figures.instances).flatMap(([instance, usage]) => {
      const service = fleet.view.instance(instance)?.service;
      return service === undefined ? [] : usagePoints({ host, service, instance }, usage, now);
    });
    return [...usagePoints({ host }, figures.host, now), ...ofInstances];
  }
  if (!('service' in event)) return [];
  const site = 'instance' in event ? event.instance.site : ('site' in event && event.site) || DEFAULT_SITE;
  const measured = { service: event.service, ...(site !== DEFAULT_SITE && { site }) };
  const ready = (): Message =>
    point(
      measured,
      'ready',
      fleet.view.served(event.service).filter((each) => each.state === 'ready' && each.site === site).length,
      now,
    );
  switch (event.type) {
    case 'sample':
      return [point(measured, 'demand', event.demand, event.time), ready()];
    case 'decision': {
      const time = intervalStart(event.time, fleet.interval);
      const forecast = event.forecast === null ? [] : [point(measured, 'forecast', event.forecast, time)];
      return [...forecast, point(measured, 'desired', event.after, event.time)];
    }
    case 'instance':
      return event.instance.state === 'starting' ? [] : [ready()];
    default:
      return [];
  }
}

function monitor({ form, fleet, send, show }: Context): Behaviour {
  const only = filled(form.service);
  const isWatched = (measured: object): boolean => !only || !('service' in measured) || measured.service === only;
  // The leader runs this flow too, and an alert should go out once.
  const isLeftToLeader = ({ type }: FleetEvent): boolean =>
    fleet.leadership.role === 'standby' && type !== 'leadership' && type !== 'fault';

  function showHosts(): void {
    const hosts = fleet.view.hosts();
    const up = hosts.filter(({ state }) => state === 'up').length;
    show(up > 0 && up === hosts.length ? 'green' : 'yellow', `${up} of ${hosts.length} hosts up`);
  }
  showHosts();

  return {
    onEvent(event): void {
      if (event.type === 'load') return;
      if (event.type === 'host') showHosts();
      if (!isWatched(event.type === 'problem' ? event.problem : event)) return;
      const time = Date.now();
      for (const figure of figuresOf(event, fleet, time).filter(isWatched)) send([figure, null]);
      // The event is copied, since a flow may change what it is sent.
      if (event.type !== 'figures' && !isLeftToLeader(event))
        send([null, { topic: event.type, payload: structuredClone(event), time }]);
    },
  };
}

export default nodeModule('edgetide-monitor', monitor);

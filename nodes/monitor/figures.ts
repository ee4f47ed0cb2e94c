import type { Fleet } from '../../fleet/index.ts';
import { DEFAULT_SITE, type FleetEvent, topicOf } from '../../lib/model/events.ts';
import type { Usage } from '../../lib/model/host.ts';
import { intervalStart } from '../../lib/model/interval.ts';
import type { Message } from '../common/topic.ts';

type Subject =
  { service: string; site?: string } | { host: string } | { host: string; service: string; instance: string };

function point(subject: Subject, metric: string, payload: number, time: number): Message {
  const name =
    'instance' in subject
      ? subject.instance
      : 'host' in subject
        ? subject.host
        : topicOf({ site: DEFAULT_SITE, ...subject });
  return { topic: `${name} ${metric}`, payload, time, metric, ...subject };
}

function usagePoints(subject: Subject, usage: Usage, time: number): Message[] {
  return Object.entries(usage).map(([metric, value]) => point(subject, metric, value, time));
}

/** The chartable numbers that an event brings. A forecast is timed like the demand that it foretells. */
export function figuresOf(event: FleetEvent, fleet: Fleet, now: number): Message[] {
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
  const subject = { service: event.service, ...(site !== DEFAULT_SITE && { site }) };
  const ready = (): Message =>
    point(
      subject,
      'ready',
      fleet.view.served(event.service).filter((each) => each.state === 'ready' && each.site === site).length,
      now,
    );
  switch (event.type) {
    case 'sample':
      return [point(subject, 'demand', event.demand, event.time), ready()];
    case 'decision': {
      const time = intervalStart(event.time, fleet.interval);
      const forecast = event.forecast === null ? [] : [point(subject, 'forecast', event.forecast, time)];
      return [...forecast, point(subject, 'desired', event.after, event.time)];
    }
    case 'instance':
      return event.instance.state === 'starting' ? [] : [ready()];
    default:
      return [];
  }
}

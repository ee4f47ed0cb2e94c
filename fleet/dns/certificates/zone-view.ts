import { caaOf } from '../../../lib/model/record.ts';
import type { Fleet } from '../../index.ts';
import type { ZoneView } from './obstacles.ts';

export function zoneViewOf(fleet: Fleet): ZoneView {
  return {
    zones: fleet.nameServers.zones,
    issuersAt(name: string): string[] | undefined {
      const all = fleet.zone.recordsAt(name, 'CAA').map(caaOf);
      return all.length > 0
        ? all.filter(({ tag }) => tag.toLowerCase() === 'issue').map(({ value }) => value)
        : undefined;
    },
  };
}

import type { State } from '../state/index.ts';
import { Certificates } from './certificates/certificates.ts';
import { Followers } from './followers/followers.ts';
import { type Listen, NameServers } from './name-servers.ts';
import { Publisher } from './publisher.ts';
import { Zone } from './zone/zone.ts';

export interface Dns {
  nameServers: NameServers;
  publisher: Publisher;
  zone: Zone;
  certificates: Certificates;
  followers: Followers;
}

export function openDns(state: State, listen?: Listen): Dns {
  const nameServers = new NameServers(state.clock.now(), listen);
  nameServers.onFault = state.events.fault;
  const zone = new Zone(state, nameServers);
  const certificates = new Certificates(state, zone);
  return {
    nameServers,
    zone,
    certificates,
    publisher: new Publisher(state, nameServers),
    followers: new Followers(state, nameServers),
  };
}

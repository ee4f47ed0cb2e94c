// Name servers, the zone and certificates.

export { Certificates } from './certificates/certificates.ts';
export { type AcmeSettings, type GivenAcme, parseAcmeSettings } from './certificates/settings.ts';
export { tlsSecretsOf } from './certificates/supplied.ts';
export type { FollowerCounts, MissingShare } from './followers/roster.ts';
export { type Dns, openDns } from './module.ts';
export { type Listen, NameServers } from './name-servers.ts';
export { Routing } from './routing.ts';
export { namesOf, serviceOfName } from './table.ts';

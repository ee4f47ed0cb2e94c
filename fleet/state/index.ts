// Every fact about the fleet, its store, and the events that tell of each change.

export { accessTo, Catalogue, type Table } from './catalogue.ts';
export { ConnectionLog, type ConnectionTally } from './connections.ts';
export type {
  CertificateEntry,
  HostEntry,
  InstanceEntry,
  OrderFailures,
  ProfileKey,
  Pull,
  SecretEntry,
  ServiceEntry,
  StoredRollout,
  StoredVolume,
  VolumeRecord,
  Writer,
} from './entries.ts';
export { Events, hasNewUnit } from './events.ts';
export { type BackOff, FailureLog, hasJustFailed, roomAfterFailures } from './failures.ts';
export { type Holding, HostImages, HostNotes, hasImage } from './host-images.ts';
export { HostTable, hostOf, type LinkState } from './host-table.ts';
export { asServed, InstanceStore } from './instances.ts';
export { type Election, LeaderGuard, type Peer } from './leader-guard.ts';
export {
  checkJoin,
  checkStart,
  isFileOnEtcd,
  localOf,
  type Membership,
  mayHaveContent,
  membershipOf,
  raiseEpoch,
  setMembership,
  storedEpoch,
} from './membership.ts';
export { imageSize, kindOfHost, profileKeyOf } from './profile-keys.ts';
export { figureOf, ProfileStore, type Reading } from './profiles.ts';
export {
  isSpared,
  lastingHosts,
  markRestored,
  noteIfOutdated,
  provenanceOf,
  setProvenance,
  spareUnknown,
  storedInstances,
} from './provenance.ts';
export { QueueHosts } from './queue-hosts.ts';
export { SiteMap } from './site-map.ts';
export {
  answeringAs,
  certifiedAs,
  everySpecOf,
  inForce,
  memoized,
  revisionsIn,
  secretValues,
  sizedAs,
  specOfBuild,
  specOn,
  specsOf,
  stopsFirstIn,
} from './specs.ts';
export { State, type StateOptions } from './state.ts';
export { CycleStore, type Step } from './store/cycles.ts';
export { ROWS_PER_BATCH } from './store/history-tables.ts';
export { MIGRATIONS, UNNUMBERED_SEED } from './store/migrations.ts';
export { fileIdOf, repairStore } from './store/repair.ts';
export { type ResponseStore, ROLLUP_MS } from './store/responses.ts';
export { type Change, KINDS, type Kind, type Mirror, type UnitSample } from './store/shared-tables.ts';
export { Store } from './store/store.ts';
export { Targets } from './targets.ts';
export {
  hostsOf,
  hostsWith,
  mountedIn,
  NO_RECORD,
  servicesBoundTo,
  sourcesIn,
  withVolumes,
  writersOf,
} from './volumes.ts';

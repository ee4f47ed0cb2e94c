// The election and the copy of the store in etcd. It is loaded only when etcd is configured.

export { type Etcd, EtcdClient, type Operation } from './etcd/client.ts';
export { isFault } from './etcd/errors.ts';
export { Failover } from './failover.ts';
export { Keyring } from './replica/keyring.ts';
export { ACCESS, MARKER, openValue, readMarker, sealValue } from './replica/layout.ts';
export { leaveEtcd, leaveWithoutEtcd } from './replica/leave.ts';
export { moveToEtcd } from './replica/move.ts';
export { copyKeyCommand, keyPath, readKey, SealingKey, writeKey } from './replica/sealing-key.ts';
export { advertisedUrl, type FailoverSettings, type GivenEtcd, parseFailoverSettings } from './settings.ts';

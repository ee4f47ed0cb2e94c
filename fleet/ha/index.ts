// The election and the copy of the store in etcd. It is loaded only when etcd is configured.

export { type Etcd, EtcdClient } from './etcd/client.ts';
export { isFault } from './etcd/errors.ts';
export type { Operation } from './etcd/wire.ts';
export { Failover } from './failover.ts';
export { ACCESS, MARKER, openValue, readMarker, sealValue } from './replica/layout.ts';
export { copyKeyCommand, Keyring, keyPath, readKey, SealingKey, writeKey } from './replica/sealing-key.ts';
export { leaveEtcd, leaveWithoutEtcd, moveToEtcd } from './replica/transfer.ts';
export { advertisedUrl, type FailoverSettings, type GivenEtcd, parseFailoverSettings } from './settings.ts';

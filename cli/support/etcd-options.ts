import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { GivenEtcd } from '../../fleet/ha/index.ts';
import { DEFAULT_ETCD_PREFIX, DEFAULT_LEASE_SECONDS } from '../../lib/model/leadership.ts';
import { collect, withoutUndefined } from './options.ts';

export interface EtcdFlags {
  etcd?: string[];
  etcdPrefix?: string;
  etcdCa?: string;
  etcdCert?: string;
  etcdKey?: string;
  etcdUser?: string;
  name?: string;
  advertiseUrl?: string;
  lease?: string;
  etcdCompaction?: boolean;
}

/** Adds the flags that say how to reach etcd. */
export function withEtcdOptions(command: Command): Command {
  return command
    .option('--etcd <urls>', 'the members of the etcd that holds the fleet, parted by commas', collect)
    .option('--etcd-prefix <path>', `where its keys are (default: ${DEFAULT_ETCD_PREFIX})`)
    .option('--etcd-ca <file>', 'the certificate that etcd is trusted by')
    .option('--etcd-cert <file>', 'a client certificate to show to etcd')
    .option('--etcd-key <file>', 'that certificate’s key')
    .option('--etcd-user <name>', 'etcd’s user, whose password is in EDGETIDE_ETCD_PASSWORD');
}

export function withFailoverOptions(command: Command): Command {
  return withEtcdOptions(command)
    .option('--name <name>', 'this orchestrator’s name among those on one etcd (default: the machine’s)')
    .option('--advertise-url <url>', 'where the other orchestrators reach this one (default: where it listens)')
    .option('--lease <seconds>', `how long a silent leader keeps the lead (default: ${DEFAULT_LEASE_SECONDS})`)
    .option('--no-etcd-compaction', 'never drop old revisions, even while etcd holds only this fleet');
}

/** Returns `edgetide.etcd` of the settings, overridden by the flags, or undefined if neither mentions etcd. */
export function etcdOf(flags: EtcdFlags, settings?: GivenEtcd): GivenEtcd | undefined {
  const flagged = withoutUndefined({
    endpoints: flags.etcd,
    prefix: flags.etcdPrefix,
    caFile: flags.etcdCa && resolve(flags.etcdCa),
    certFile: flags.etcdCert && resolve(flags.etcdCert),
    keyFile: flags.etcdKey && resolve(flags.etcdKey),
    user: flags.etcdUser,
    name: flags.name,
    advertiseUrl: flags.advertiseUrl,
    lease: flags.lease,
    // Commander makes it true unless the flag is given.
    compaction: flags.etcdCompaction === false ? false : undefined,
  });
  return Object.keys(flagged).length > 0 ? { ...settings, ...flagged } : settings;
}
